/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * <sys/bus.h> includes this header, which a kernel build generates.  Our code
 * uses nothing from it.
 */
