/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Writes an empty ext2 file system of 32 MiB to standard output, since FreeBSD
 * has no command that makes one.  It has one group, of these blocks in order:
 * superblock, group descriptor, two bitmaps, inodes, root directory, free ones.
 */

#include <sys/param.h>
#include <sys/stat.h>

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define BLOCK_SIZE	4096
#define BLOCKS		8192
#define INODE_SIZE	128
#define INODES		128
#define ROOT_INODE	2
#define RESERVED_INODES 10

enum {
	SUPER,
	GROUP,
	BLOCK_MAP,
	INODE_MAP,
	INODE_TABLE,
	ROOT = INODE_TABLE + INODES * INODE_SIZE / BLOCK_SIZE,
	USED
};

static u_char disk[BLOCKS][BLOCK_SIZE];

/* The format is little-endian, like the machine. */
static void
put(u_char *at, size_t width, uint32_t value)
{
	memcpy(at, &value, width);
}

static void
superblock(u_char *at)
{
	put(at + 0, 4, INODES);
	put(at + 4, 4, BLOCKS);
	put(at + 12, 4, BLOCKS - USED);
	put(at + 16, 4, INODES - RESERVED_INODES);
	put(at + 24, 4, 2); /* blocks, and fragments, are 1024 << 2 */
	put(at + 28, 4, 2);
	put(at + 32, 4, BLOCK_SIZE * NBBY); /* of each in a group */
	put(at + 36, 4, BLOCK_SIZE * NBBY);
	put(at + 40, 4, INODES);
	put(at + 56, 2, 0xef53); /* magic */
	put(at + 58, 2, 1);	 /* clean */
}

static void
group(u_char *at)
{
	put(at + 0, 4, BLOCK_MAP);
	put(at + 4, 4, INODE_MAP);
	put(at + 8, 4, INODE_TABLE);
	put(at + 12, 2, BLOCKS - USED);
	put(at + 14, 2, INODES - RESERVED_INODES);
	put(at + 16, 2, 1); /* directories */
}

static void
bitmap(u_char *at, int used, int total)
{
	for (int bit = 0; bit < BLOCK_SIZE * NBBY; bit++) {
		if (bit < used || bit >= total)
			setbit(at, bit);
	}
}

static void
root_inode(u_char *at)
{
	put(at + 0, 2, S_IFDIR | 0700);
	put(at + 4, 4, BLOCK_SIZE);
	put(at + 26, 2, 2); /* links */
	put(at + 28, 4, BLOCK_SIZE / DEV_BSIZE);
	put(at + 40, 4, ROOT);
}

static void
root_entry(u_char *at, size_t length, const char *name)
{
	put(at + 0, 4, ROOT_INODE);
	put(at + 4, 2, length);
	put(at + 6, 2, strlen(name));
	memcpy(at + 8, name, strlen(name));
}

int
main(void)
{
	superblock(disk[SUPER] + 1024);
	group(disk[GROUP]);
	bitmap(disk[BLOCK_MAP], USED, BLOCKS);
	bitmap(disk[INODE_MAP], RESERVED_INODES, INODES);
	root_inode(disk[INODE_TABLE] + (ROOT_INODE - 1) * INODE_SIZE);
	root_entry(disk[ROOT], 12, ".");
	root_entry(disk[ROOT] + 12, BLOCK_SIZE - 12, "..");
	if (fwrite(disk, sizeof(disk), 1, stdout) != 1 || fflush(stdout) != 0)
		err(1, "stdout");
	return (0);
}
