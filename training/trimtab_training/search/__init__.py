"""A genetic search for a network's lags, hidden units and regularisation."""
