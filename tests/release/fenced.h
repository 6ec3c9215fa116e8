/* Puts a struct where a library that goes a byte past its end crashes on the spot. */
#ifndef TARE_TESTS_FENCED_H
#define TARE_TESTS_FENCED_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* A copy that ends at a page which cannot be touched. It lasts as long as the process. */
static inline void* fenced_copy(const void* source, size_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages, page, PROT_READ | PROT_WRITE) != 0) {
    abort();
  }
  return memcpy(pages + page - bytes, source, bytes);
}

/* The fields that are not given are 0. */
#define FENCED(type, ...) \
  ((type*)fenced_copy(&(type){.struct_size = sizeof(type), __VA_ARGS__}, sizeof(type)))
#define EMPTY(type) FENCED(type, )

#endif
