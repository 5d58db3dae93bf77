# SPDX-License-Identifier: BSD-2-Clause
"""The implementation of adelie-vm(1).

image: tree (merge installed trees) -> image (file systems) -> disk (GPT).
run:   job (what the guest is to do) -> qemu or bhyve -> run (watch it), and monitor.
guest/ holds the files that every image gets.
"""
