// Each curve is one SVG path. A step of no length with round ends draws a dot.
#include "plot.h"

#include <stdio.h>

enum { LEFT = 50, WIDTH = 650, MIDDLE = 150, PER_RADIAN = 50, BOTTOM = 265, POINT_EVERY = 4 };

static void axes(FILE *out, double seconds) {
    for (int angle = -2; angle <= 2; angle++) {
        int y = MIDDLE - PER_RADIAN * angle;
        fprintf(out, "<path d=\"M%d %dh%d\" stroke=\"#ddd\"/>\n", LEFT, y, WIDTH);
        fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">%d rad</text>\n", LEFT - 6, y + 4,
                angle);
    }
    for (int second = 0; second <= seconds; second += 2)
        fprintf(out, "<text x=\"%.0f\" y=\"%d\" text-anchor=\"middle\">%d s</text>\n",
                LEFT + WIDTH * second / seconds, BOTTOM + 10, second);
}

// `place` is its position in the legend.
static void curve(FILE *out, int place, const char *name, const char *colour, bool dotted,
                  const double *angles, int count) {
    fprintf(out, "<text x=\"%d\" y=\"24\" fill=\"%s\">%s</text>\n", LEFT + 110 * place, colour,
            name);
    fprintf(out,
            "<path fill=\"none\" stroke=\"%s\" stroke-width=\"%d\" stroke-linecap=\"round\" d=\"",
            colour, dotted ? 4 : 2);
    for (int i = 0; i < count; i += POINT_EVERY)
        fprintf(out, "%c%.1f %.1f%s", dotted || i == 0 ? 'M' : 'L',
                LEFT + WIDTH * (i + 1.0) / count, MIDDLE - PER_RADIAN * angles[i],
                dotted ? "h0" : "");
    fputs("\"/>\n", out);
}

bool plot_fit(const char *directory, const double *observed, const double *guessed,
              const double *fitted, int count, double dt) {
    char path[FILENAME_MAX];
    snprintf(path, sizeof path, "%s/pendulum.svg", directory);
    FILE *out = fopen(path, "w");
    if (out) {
        fputs("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 720 290\" "
              "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n"
              "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n",
              out);
        axes(out, count * dt);
        curve(out, 0, "observed", "#999", true, observed, count);
        curve(out, 1, "first guess", "#d9772b", false, guessed, count);
        curve(out, 2, "fitted", "#2a78b8", false, fitted, count);
        fputs("</svg>\n", out);
    }
    if (out && fclose(out) == 0)
        return true;
    perror(path);
    return false;
}
