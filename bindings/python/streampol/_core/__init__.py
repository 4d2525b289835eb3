"""Errors, devices, item types, streams and events: the objects that all the rest is made of."""
