/* SPDX-License-Identifier: BSD-2-Clause */

#ifndef _EXPORTER_H_
#define _EXPORTER_H_

void exporter_declared(int *answer);
void exporter_undeclared(int *answer);

#endif /* !_EXPORTER_H_ */
