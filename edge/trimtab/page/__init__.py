"""The status page, and the markup and charts that it shares with the reports."""
