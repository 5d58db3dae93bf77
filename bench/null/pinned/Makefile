# SPDX-License-Identifier: BSD-2-Clause

.include "../null.mk"
