"""Direct inverse control and internal model control, on the models that `trimtab identify` makes."""
