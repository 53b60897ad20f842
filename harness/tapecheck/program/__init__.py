"""Generated programs as frozen data, with the strategies that draw and the printers that spell them."""
