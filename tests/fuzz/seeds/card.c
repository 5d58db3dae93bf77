/* SPDX-License-Identifier: BSD-2-Clause */

#include "bus.h"

static void
card_interrupt(void *arg)
{
	kernel_wakeup(arg);
}

static int
card_attach(struct device *device)
{
	bus_listen(&device->interrupt, card_interrupt);
	return (0);
}

static void
card_detach(struct device *device)
{
	device->interrupt(device);
	device->interrupt = kernel_wakeup;
}

static const struct driver card_driver = { card_attach, card_detach };

int
card_load(struct device *device)
{
	return (bus_add(device, &card_driver) + device->driver->attach(device));
}
