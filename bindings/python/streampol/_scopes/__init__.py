"""Scopes, tasks and hand-offs. The C library picks and orders the streams; this keeps Python in step.

Each module uses only those before it: layer, switch, strands, unknown_tasks, current, marks, frames, tasks,
loops, decorators, scope, contents, handoff, reuse, executor.
"""
