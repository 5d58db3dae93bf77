/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Programs for the other ABIs run.  Each is written out here, so that it needs
 * no library: it makes system calls, takes a page fault, spins through some
 * timer interrupts, and exits with DONE.
 */

#include <sys/param.h>
#include <sys/linker.h>
#include <sys/module.h>
#include <sys/wait.h>

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "support.h"

#define BASE 0x8000000
#define DONE 42

/* With DONE in %ebx at the end, if getpid() always gave the same answer. */
#define BODY(call, getpid, sp)                                    \
	"movl $" #getpid ", %eax; " call "; movl %eax, %ebp\n"    \
	"movl $" __XSTRING(                                       \
	    DONE) ", -65536(%" sp "); movl $1000, %ebx\n"         \
		  "1: movl $" #getpid ", %eax; " call "\n"        \
		  "cmpl %eax, %ebp; je 2f; ud2\n"                 \
		  "2: movl $100000, %ecx; 3: decl %ecx; jnz 3b\n" \
		  "decl %ebx; jnz 1b; movl -65536(%" sp "), %ebx\n"

#define PROGRAM(name, bits, text)                                       \
	extern const char name[], name##_end[];                         \
	__asm(".pushsection .rodata; .code" #bits "\n" #name ":\n" text \
	      "\n" #name "_end: .code64; .popsection")

PROGRAM(freebsd_i386, 32,
    BODY("int $0x80", 20,
	"esp") "pushl %ebx; pushl $0; movl $1, %eax; int $0x80");
PROGRAM(linux_i386, 32,
    BODY("int $0x80", 20, "esp") "movl $1, %eax; int $0x80");
PROGRAM(linux_amd64, 64,
    BODY("syscall", 39, "rsp") "movl %ebx, %edi; movl $60, %eax; syscall");

/* Defines write32() or write64(), for the headers. */
#define WRITER(bits, machine)                                               \
	static void write##bits(int file, u_char abi, size_t size)          \
	{                                                                   \
		Elf##bits##_Phdr segment = { .p_type = PT_LOAD,             \
			.p_flags = PF_R | PF_X,                             \
			.p_vaddr = BASE,                                    \
			.p_filesz = PAGE_SIZE + size,                       \
			.p_memsz = PAGE_SIZE + size,                        \
			.p_align = PAGE_SIZE };                             \
		Elf##bits##_Ehdr head = {                                   \
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3,    \
			    ELFCLASS##bits, ELFDATA2LSB, EV_CURRENT, abi }, \
			.e_type = ET_EXEC,                                  \
			.e_machine = machine,                               \
			.e_version = EV_CURRENT,                            \
			.e_entry = BASE + PAGE_SIZE,                        \
			.e_phoff = sizeof(head),                            \
			.e_ehsize = sizeof(head),                           \
			.e_phentsize = sizeof(segment),                     \
			.e_phnum = 1                                        \
		};                                                          \
                                                                            \
		MUST(write(file, &head, sizeof(head)));                     \
		MUST(write(file, &segment, sizeof(segment)));               \
	}

WRITER(32, EM_386)
WRITER(64, EM_X86_64)

static void
run(void (*write_headers)(int, u_char, size_t), u_char abi, const char *text,
    const char *end)
{
	int file, status;
	pid_t child;

	MUST(file = open("program", O_WRONLY | O_CREAT, 0700));
	write_headers(file, abi, end - text);
	MUST(pwrite(file, text, end - text, PAGE_SIZE));
	close(file);
	MUST(child = fork());
	if (child == 0)
		_exit(execl("./program", "program", NULL));
	MUST(waitpid(child, &status, 0));
	ATF_CHECK_EQ_MSG(W_EXITCODE(DONE, 0), status, "status %#x", status);
}

static void
run_linux(const char *module, void (*write_headers)(int, u_char, size_t),
    const char *text, const char *end)
{
	int id = kldload(module);

	if (id == -1 && errno == ENOENT)
		atf_tc_skip("%s is not installed", module);
	ATF_REQUIRE_MSG(id != -1 || errno == EEXIST, "kldload %s: %s", module,
	    strerror(errno));
	run(write_headers, ELFOSABI_LINUX, text, end);
	if (id != -1)
		MUST(kldunload(id));
}

TEST(freebsd32, "A 32-bit program runs")
{
	if (!feature_present("compat_freebsd32"))
		atf_tc_skip("the kernel has no \"options COMPAT_FREEBSD32\"");
	run(write32, ELFOSABI_FREEBSD, freebsd_i386, freebsd_i386_end);
}

TEST(linux64, "A Linux program runs")
{
	run_linux("linux64", write64, linux_amd64, linux_amd64_end);
}

TEST(linux32, "A 32-bit Linux program runs")
{
	run_linux("linux", write32, linux_i386, linux_i386_end);
}

ATF_TP_ADD_TCS(tp)
{
	ATF_TP_ADD_TC(tp, freebsd32);
	ATF_TP_ADD_TC(tp, linux64);
	ATF_TP_ADD_TC(tp, linux32);
	return (atf_no_error());
}
