"""The rules, as pure functions: no I/O, clock or asyncio."""
