# Every point in this process, where a debugger can reach it.
name: serial
