/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * <sys/vnode.h> includes this header, which a kernel build generates.  Only the
 * contracts in vnode_if.lxfi use anything from it.
 */
