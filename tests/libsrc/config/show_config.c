/* Prints the settings in force as "key value origin" lines, after loading the file given, if any. */
#include <stdio.h>
#include <stdlib.h>

#include "streampol.h"

static void show(const char *key, int value) {
    char origin[4200] = "";
    streampol_config_origin(key, origin, sizeof origin, NULL);
    printf("%s %d %s\n", key, value, origin);
}

int main(int argc, char **argv) {
    streampol_config config = {.size = sizeof config};
    streampol_status status = argc > 1 ? streampol_load_config(argv[1]) : STREAMPOL_OK;
    if (status == STREAMPOL_OK)
        status = streampol_get_config(&config);
    if (status != STREAMPOL_OK) {
        (void)fprintf(stderr, "%s", streampol_last_error());
        return (int)status;
    }
    show("policy", (int)config.policy);
    show("ordering", (int)config.ordering);
    show("max_streams", config.max_streams);
    show("priority", config.priority);
    return EXIT_SUCCESS;
}
