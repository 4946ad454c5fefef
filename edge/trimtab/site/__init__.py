"""The site file. This module imports nothing, so that `trimtab status` need not wait for pydantic."""
