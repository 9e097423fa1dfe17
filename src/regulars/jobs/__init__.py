"""Slow work for the server: the kinds of job, the scheduler, and the worker process that runs one."""
