"""Before go-live: finding nodes for a bundle, writing a site file, and checking it."""
