/* SPDX-License-Identifier: BSD-2-Clause */

#include "bus.h"

int
bus_add(struct device *device, const struct driver *driver)
{
	device->driver = driver;
	device->interrupt = kernel_wakeup;
	if (driver->attach(device) == 0)
		return (0);
	driver->detach(device);
	return (1);
}

void
bus_listen(void (**slot)(void *), void (*handler)(void *))
{
	(*slot)(slot);
	*slot = handler;
}
