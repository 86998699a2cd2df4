/* A library for LD_PRELOAD. It appends the path of each file that a program opens to the file that $OPENED names. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int open64(const char *path, int flags, ...) {
  int log = openat(AT_FDCWD, getenv("OPENED"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  dprintf(log, "%s\n", path);
  close(log);
  return openat(AT_FDCWD, path, flags, 0600);
}
