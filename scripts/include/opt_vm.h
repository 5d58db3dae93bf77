/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * For compile-kernel.sh: config(8) writes this header, and by default empty.
 */
