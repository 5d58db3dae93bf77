# SPDX-License-Identifier: BSD-2-Clause
"""The implementation of adelie-vm(1).

image:   tree (merge installed trees) -> image (file systems) -> disk (GPT).
release: the same, with the kernel beside the stock one, and root locked.
run:     job (what the guest is to do) -> qemu or bhyve -> run (watch it), and monitor.
guest/ holds the files that a test image gets, and system/ those of a release.
"""
