# One point at a time, without Ray.
name: serial
