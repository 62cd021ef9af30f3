#include <ctype.h>

#include "analyzer/knowledge/architectures.h"

/*
 * Source: developer.nvidia.com/cuda-gpus and /cuda-legacy-gpus. The first row that fits wins.
 * In a pattern, # is a digit and a space is any run of spaces, hyphens and underscores, or none.
 */
static const struct {
    const char *pattern;
    int capability;
} models[] = {
    // clang-format off
    {"RTX PRO ####", 120}, {"RTX #### Ada", 89}, {"RTX ### Ada", 89}, {"RTX #### SFF Ada", 89},
    {"Quadro RTX ####", 75}, {"RTX 3000", 75}, {"RTX 4000", 75}, {"RTX 5000", 75},
    {"RTX 8000", 75}, {"RTX A####", 86}, {"RTX A###", 86},
    {"RTX 50#0", 120}, {"RTX 40#0", 89}, {"RTX 30#0", 86}, {"RTX 2050", 86}, {"RTX 20#0", 75},
    /* As people misname them. */
    {"GTX 50#0", 120}, {"GTX 40#0", 89}, {"GTX 30#0", 86}, {"GTX 20#0", 75},
    /* As people shorten them. A bare number is a model only beside such a word. */
    {"50#0 Ti", 120}, {"40#0 Ti", 89}, {"30#0 Ti", 86}, {"2080 Ti", 75}, {"16#0 Ti", 75}, {"10#0 Ti", 61},
    {"40#0 Super", 89}, {"20#0 Super", 75}, {"16#0 Super", 75}, {"5090D", 120}, {"4090D", 89},
    {"NVIDIA 50#0", 120}, {"NVIDIA 40#0", 89}, {"NVIDIA 30#0", 86}, {"NVIDIA 20#0", 75},
    {"GeForce 50#0", 120}, {"GeForce 40#0", 89}, {"GeForce 30#0", 86}, {"GeForce 20#0", 75},
    {"5090 GPU", 120}, {"4090 GPU", 89}, {"3090 GPU", 86},
    /* As nvidia-smi cuts them. */
    {"RTX 20#...", 75}, {"RTX 30#...", 86}, {"GTX 16#...", 75}, {"GTX 10#...", 61},
    {"Tesla V1...", 70}, {"Tesla P1...", 60}, {"RTX A#...", 86},
    {"GTX 16#0", 75}, {"GTX 10#0", 61}, {"GT 1030", 61},
    {"GTX 980", 52}, {"GTX 970", 52}, {"GTX 965M", 52}, {"GTX 960M", 50}, {"GTX 950M", 50},
    {"GTX 960", 52}, {"GTX 950", 52}, {"GeForce 920M", 35}, {"GeForce 9#0M", 50},
    {"GeForce 9#0MX", 50}, {"GeForce 840M", 50}, {"GeForce 830M", 50}, {"GTX 850M", 50},
    {"GTX 870M", 30}, {"GTX 880M", 30}, {"GTX 750", 50}, {"GTX 745", 50}, {"GTX 780M", 30},
    {"GTX 780", 35}, {"GTX 770", 30}, {"GTX 76#", 30}, {"GTX 6#0", 30}, {"GT 750M", 30},
    {"GT 650M", 30}, {"GT 710", 35}, {"GT 720", 35}, {"GT 730", 35}, {"GTX 5#0", 20},
    {"GTX 4#0", 20}, {"MX110", 50}, {"MX130", 50}, {"MX150", 61}, {"MX2#0", 61}, {"MX3#0", 61},
    {"MX450", 75}, {"MX550", 75}, {"MX570", 86},
    {"TITAN RTX", 75}, {"TITAN V", 70}, {"TITAN Xp", 61}, {"TITAN X (Pascal)", 61},
    {"GTX TITAN X", 52}, {"GTX TITAN", 35},
    {"GB10", 121}, {"GB300", 103}, {"B300", 103}, {"GB200", 100}, {"B200", 100},
    {"GH200", 90}, {"H100", 90}, {"H200", 90}, {"H800", 90}, {"NVIDIA H20", 90},
    {"L40S", 89}, {"NVIDIA L40", 89}, {"NVIDIA L20", 89}, {"NVIDIA L4", 89},
    {"A100", 80}, {"A800", 80}, {"NVIDIA A30", 80}, {"A10G", 86}, {"NVIDIA A10", 86},
    {"NVIDIA A40", 86}, {"NVIDIA A16", 86}, {"NVIDIA A2", 86}, {"A6000", 86}, {"A5000", 86},
    {"A4000", 86}, {"Tesla T4", 75}, {"NVIDIA T4", 75}, {"Quadro T####", 75},
    {"NVIDIA T####", 75}, {"NVIDIA T###", 75}, {"V100S", 70}, {"V100", 70}, {"GV100", 70},
    {"P100", 60}, {"GP100", 60}, {"Tesla P40", 61}, {"Tesla P4", 61}, {"Quadro P####", 61},
    {"Quadro P###", 61}, {"Tesla M60", 52}, {"Tesla M40", 52}, {"Tesla M10", 50},
    {"Quadro M####M", 50}, {"Quadro M1200", 50}, {"Quadro M####", 52}, {"Tesla K80", 37},
    {"Tesla K40", 35}, {"Tesla K20", 35}, {"Tesla K10", 30}, {"GRID K520", 30},
    {"Quadro K6000", 35}, {"Quadro K5200", 35}, {"Quadro K2200", 50}, {"Quadro K1200", 50},
    {"Tesla C20##", 20}, {"Tesla M20##", 20}, {"GT 610", 21}, {"GT 620", 21}, {"GT 635M", 21}, {"GT 5#0", 21},
    {"Quadro K620", 50}, {"Quadro K####", 30},
    {"NVIDIA Thor", 110}, {"AGX Thor", 110}, {"AGX Orin", 87}, {"Jetson Orin", 87},
    {"Orin NX", 87}, {"Orin Nano", 87}, {"AGX Xavier", 72}, {"Xavier NX", 72},
    {"Jetson TX2", 62}, {"Tegra X2", 62}, {"Jetson Nano", 53}, {"Tegra X1", 53},
    // clang-format on
};

/* The end of the match, or NULL. A number may run into a suffix ("2080Ti") but not into digits. */
static const char *match_model(const char *pattern, const char *text)
{
    for (; *pattern; pattern++) {
        unsigned char letter = (unsigned char)*text;
        if (*pattern == ' ') {
            while (*text == ' ' || *text == '-' || *text == '_')
                text++;
        } else if (*pattern == '#' ? isdigit(letter) : toupper(letter) == toupper(*pattern)) {
            text++;
        } else {
            return NULL;
        }
    }
    bool numbered = isdigit((unsigned char)text[-1]);
    return (numbered ? isdigit((unsigned char)*text) : isalnum((unsigned char)*text)) ? NULL : text;
}

int64_t find_gpu_name(const char *text, const char **start, size_t *length)
{
    for (const char *word = text; word && *word; word++) {
        if (!isalnum((unsigned char)*word) || (word > text && isalnum((unsigned char)word[-1])))
            continue;
        int initial = toupper((unsigned char)*word);
        for (size_t i = 0; i < COUNT_OF(models); i++) {
            const char *end =
                models[i].pattern[0] == initial ? match_model(models[i].pattern, word) : NULL;
            if (end) {
                *start = word;
                *length = (size_t)(end - word);
                return models[i].capability;
            }
        }
    }
    return UNKNOWN;
}

int64_t capability_of_gpu_name(const char *text)
{
    const char *start;
    size_t length;
    return find_gpu_name(text, &start, &length);
}
