"""The training half of `auto`; docs/auto.md explains the whole."""
