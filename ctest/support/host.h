/* Ground truth about this process. */
#ifndef HOST_H
#define HOST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

int count_threads(void);
int count_descriptors(void);
long resident_kib(void);
uint64_t now_ns(void);
size_t page_size(void);

/* Memory in which the first touch of each page is one fault. */
char *fresh_pages(size_t pages);
void refresh_pages(char *memory, size_t pages);
/* Causes exactly this many page faults on the calling thread. */
void fault_pages(size_t pages);

/* Whether the kernel counts this generic hardware event here. It does not ask clpmu. */
int has_hardware_event(uint64_t config);
/* Becomes a user without privileges, if it is not one already. */
void drop_privileges(void);

#ifdef __cplusplus
}
#endif
#endif
