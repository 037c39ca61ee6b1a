"""Ray: starting or joining it, and running trials on Tune. No other package imports it."""
