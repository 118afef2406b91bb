const char *clpmu_last_error(void) {
    return "the older release";
}
