/* Puts the stand-in driver under an HSA runtime that has libhsakmt linked in, as ROCm's has from 6.3 on.
 * That runtime keeps its symbol table, so each hsaKmt function can be made to jump to ours. x86-64 only. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsakmttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void need(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "simulated GPU: cannot %s\n", what);
        abort();
    }
}

static HSAKMT_STATUS not_supported(void) {
    return HSAKMT_STATUS_NOT_SUPPORTED;
}

static void make_jump(char *from, void *to) {
    /* movabs $to, %rax; jmp *%rax */
    unsigned char code[12] = {0x48, 0xb8, [10] = 0xff, 0xe0};
    memcpy(code + 2, &to, sizeof to);
    char *page = from - (uintptr_t)from % (uintptr_t)getpagesize();
    need(!mprotect(page, (size_t)(from - page) + sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC),
         "write to the runtime's code");
    memcpy(from, code, sizeof code);
}

__attribute__((constructor)) static void redirect(void) {
    /* The runtime would ask the driver how images are tiled. */
    setenv("HSA_DISABLE_IMAGE", "1", 1);
    Dl_info runtime;
    need(dladdr((void *)hsa_init, &runtime), "find the HSA runtime");
    int file = open(runtime.dli_fname, O_RDONLY);
    size_t bytes = (size_t)lseek(file, 0, SEEK_END);
    char *image = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, file, 0);
    need(image != MAP_FAILED && !close(file), "read the HSA runtime");

    const Elf64_Ehdr *head = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(image + head->e_shoff), *table = sections;
    while (table < sections + head->e_shnum && table->sh_type != SHT_SYMTAB)
        table++;
    need(table < sections + head->e_shnum, "use a stripped HSA runtime");
    const Elf64_Sym *symbols = (const Elf64_Sym *)(image + table->sh_offset);
    for (const Elf64_Sym *next = symbols; next < symbols + table->sh_size / sizeof *next; next++) {
        const char *name = image + sections[table->sh_link].sh_offset + next->st_name;
        /* A name with a dot is a piece that the compiler split off. */
        if (ELF64_ST_TYPE(next->st_info) != STT_FUNC || strncmp(name, "hsaKmt", 6) || strchr(name, '.'))
            continue;
        void *ours = dlsym(RTLD_DEFAULT, name);
        make_jump((char *)runtime.dli_fbase + next->st_value, ours ? ours : (void *)not_supported);
    }
    munmap(image, bytes);
}
