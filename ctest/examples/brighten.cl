kernel void brighten(global float *image, int width) {
    int row = get_global_id(0), column = get_global_id(1);
    image[row * width + column] += 0.5f;
}
