"""The made-up data of `throughline demo`."""
