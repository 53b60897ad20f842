"""Generated programs as frozen data, with their strategies and their printers."""
