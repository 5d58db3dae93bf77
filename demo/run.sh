# SPDX-License-Identifier: BSD-2-Clause
#
# make demo: builds shop.c plain and hardened, and corrupts a pointer in each.
# It fails unless the stray call goes through in one and is stopped in the other.

. scripts/common.sh

mkdir -p "$BUILD/demo"
cp demo/shop.c "$BUILD/demo"
cd "$BUILD/demo"
ulimit -c 0

say()
{
	printf '\n== %s\n' "$*"
}

show()
{
	echo "\$ $*"
	"$@"
}

# Sets the price of item 4, which is till.pay, to another function's address.
corrupt()
{
	show "./$1" 4 "$(llvm-nm "$1" |
	    awk '$3 == "open_the_drawer" { sub(/^0*/, "0x"); print $1 }')"
}

say "Build demo/shop.c twice"
show clang -O2 -g -fno-pie -no-pie shop.c -o plain
show cfi-tables cc -O2 -g -fno-pie -no-pie shop.c -o hardened

say "The policy, read back from the binary"
show cfi-tables report hardened
show cfi-tables verify hardened

say "Ordinary use is the same"
show ./plain
show ./hardened

say "An overflow points till.pay at a function of the same type. Plain:"
corrupt plain >plain.log
cat plain.log
grep -q 'opened the drawer' plain.log || die "the overflow had no effect"

say "Hardened:"
# The subshell keeps the shell's own word on the signal off the screen.
status=0
(corrupt hardened >hardened.log 2>&1) 2>/dev/null || status=$?
cat hardened.log
[ $status -ne 0 ] && grep -q 'may not reach' hardened.log ||
    die "the stray call was not stopped"
say "The stray call was stopped."
