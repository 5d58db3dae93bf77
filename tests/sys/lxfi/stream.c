/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: stream play | record device
 *
 * Moves a second of sound, and succeeds if the position has advanced by that
 * much, in steps.  Prints /dev/sndstat while the channel still has its counts.
 */

#include <sys/soundcard.h>

#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define RATE  44100
#define PARTS 20

static void
set(int fd, unsigned long request, int value)
{
	if (ioctl(fd, request, &value) != 0)
		err(1, "ioctl %#lx", request);
}

int
main(int argc, char **argv)
{
	static int16_t samples[RATE / PARTS][2];
	count_info position = { 0 };
	int fd, steps = 0;
	bool play;

	if (argc != 3)
		errx(2, "usage: stream play | record device");
	play = strcmp(argv[1], "play") == 0;
	if ((fd = open(argv[2], play ? O_WRONLY : O_RDONLY)) < 0)
		err(1, "%s", argv[2]);
	set(fd, SNDCTL_DSP_SETFMT, AFMT_S16_LE);
	set(fd, SNDCTL_DSP_CHANNELS, 2);
	set(fd, SNDCTL_DSP_SPEED, RATE);
	arc4random_buf(samples, sizeof(samples));

	/* The caller's time limit ends this if the card stands still. */
	while (position.bytes < PARTS * (int)sizeof(samples)) {
		int before = position.bytes;

		if ((play ? write(fd, samples, sizeof(samples)) :
			    read(fd, samples, sizeof(samples))) < 0 ||
		    ioctl(fd, play ? SNDCTL_DSP_GETOPTR : SNDCTL_DSP_GETIPTR,
			&position) != 0)
			err(1, "%s", argv[2]);
		steps += position.bytes > before;
	}
	if (steps < 2)
		errx(1, "the position went to %d at once", position.bytes);
	return (system("cat /dev/sndstat") != 0);
}
