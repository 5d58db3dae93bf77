/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Asks libvmmapi where a bhyve guest has RAM.  vm_setup_memory() would map it
 * too, but writable, and by requests that stop the guest's processors.
 */

#include <sys/param.h>

#include <security/compat.h>

#include COMPAT_VMM_SEGMENTS_H

#include <errno.h>
#include <string.h>
#include <vmmapi.h>

#include "kruiserd.h"

const char *
bhyve_layout(const char *name, struct layout *layout)
{
	struct vmctx *machine;
	const char *problem = NULL;
	vm_paddr_t address = 0;
	vm_ooffset_t offset;
	size_t size;
	int flags, protection, segment;

	if ((machine = vm_open(name)) == NULL)
		return (strerror(errno));
	for (; vm_mmap_getnext(machine, &address, &segment, &offset, &size,
		   &protection, &flags) == 0;
	    address += size) {
		if (segment >= VM_BOOTROM)
			continue;
		if (layout->nsegments == MAX_SEGMENTS) {
			problem = "its memory is in more than 16 pieces";
			break;
		}
		/* An offset in the machine's device is a physical address. */
		layout->segments[layout->nsegments++] = (struct segment){
			address, size, address
		};
	}
	vm_close(machine);
	return (problem);
}
