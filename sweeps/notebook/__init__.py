"""`sweeps.sweep`: the command's pipeline, called from a notebook or a script.

`keywords` turns the call into the command's overrides, and `capture` pickles the functions among them.
`client` sends both to a background process, `driver`, which runs the sweep as the command would. So nothing
that a sweep sets up, from environment variables to Ray, touches the caller's process.
"""
