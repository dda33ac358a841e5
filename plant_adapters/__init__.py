"""One async interface to equipment, with readings and their health."""
