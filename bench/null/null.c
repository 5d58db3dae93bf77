/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * /dev/nullioctl, whose ioctl does nothing.
 */

#include <sys/param.h>

#include <sys/conf.h>
#include <sys/kernel.h>
#include <sys/module.h>

/* A global name gives it the same place in the CFI tables in each build. */
d_ioctl_t null_ioctl;

int null_ioctl(struct cdev *dev, u_long command, caddr_t data, int flags,
               struct thread *td) {
  return (0);
}

static struct cdevsw null_cdevsw = {
    .d_version = D_VERSION,
    .d_name = "nullioctl",
    .d_ioctl = null_ioctl,
};

static int handle_event(module_t module, int event, void *arg) {
  static struct cdev *dev;

  if (event == MOD_LOAD)
    return (make_dev_p(MAKEDEV_CHECKNAME, &dev, &null_cdevsw, NULL, UID_ROOT,
                       GID_WHEEL, 0600, "nullioctl"));
  if (event != MOD_UNLOAD)
    return (EOPNOTSUPP);
  if (dev != NULL)
    destroy_dev(dev);
  return (0);
}
DEV_MODULE(nullioctl, handle_event, NULL);
