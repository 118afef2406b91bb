kernel void first(void) {}
kernel void second(void) {}
