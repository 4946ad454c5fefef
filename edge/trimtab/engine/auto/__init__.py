"""The gateway half of `auto`; docs/auto.md explains the whole."""
