/* SPDX-License-Identifier: BSD-2-Clause */
/* Two small modules that call each other, with every kind of fact. */

struct device;
struct driver {
	int (*attach)(struct device *);
	void (*detach)(struct device *);
};
struct device {
	const struct driver *driver;
	void (*interrupt)(void *);
};

int bus_add(struct device *, const struct driver *);
void bus_listen(void (**slot)(void *), void (*handler)(void *));
void kernel_wakeup(void *);
