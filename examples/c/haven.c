// Logs in to haven, dashes to the carousel and rides it for 10 s. Aboard, it crouches and throws fireballs, and then
// calls its mount. See docs/clients.md.

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tickmesh.h>

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
// Calls a function that lists things.
#define LIST(function, client, array, count) check(function(client, array, sizeof(array)[0], LENGTH(array), count))

static const float QUARTER_TURN = 1.5707963f;

// How often a game would have drawn each of these.
typedef struct {
    unsigned crouched, mounted, cooling, drained, own_flames, other_flames, crouched_riders;
} Drawn;

static void check(TickmeshStatus status) {
    if (status != TICKMESH_STATUS_OK) {
        fprintf(stderr, "error: %s\n", tickmesh_last_error());
        exit(1);
    }
}

// Returns false once the session is over.
static bool take_events(TickmeshClient *client) {
    for (;;) {
        TickmeshEvent event;
        check(tickmesh_client_poll_event(client, &event, sizeof event));
        switch (event.event_type) {
        case TICKMESH_EVENT_TYPE_NONE: return true;
        case TICKMESH_EVENT_TYPE_JOINED: puts("joined"); break;
        case TICKMESH_EVENT_TYPE_USED: printf("used %s\n", event.text); break;
        case TICKMESH_EVENT_TYPE_ENTERED: printf("entered %" PRIu64 "\n", event.entity); break;
        case TICKMESH_EVENT_TYPE_CHANGED: printf("changed %s of %" PRIu64 "\n", event.text, event.entity); break;
        case TICKMESH_EVENT_TYPE_CORRECTED: printf("corrected %s\n", event.text); break;
        case TICKMESH_EVENT_TYPE_DISCONNECTED: printf("disconnected: %s\n", event.text); return false;
        default: break;
        }
    }
}

// An ability that is not ready is ignored, so a game can call this on every press. The rules may grant one late.
static void use(TickmeshClient *client, const char *ability) {
    TickmeshStatus status = tickmesh_client_use_ability(client, ability, NULL);
    if (status != TICKMESH_STATUS_NOT_FOUND) check(status);
}

static TickmeshPlatform find_platform(TickmeshClient *client, const char *wanted) {
    TickmeshPlatform platforms[8];
    size_t count;
    LIST(tickmesh_client_platforms, client, platforms, &count);
    for (size_t i = 0; i < count; i++) {
        char name[64];
        check(tickmesh_client_platform_name(client, platforms[i].id, name, sizeof name, NULL));
        if (strcmp(name, wanted) == 0) return platforms[i];
    }
    fprintf(stderr, "error: this map has no %s\n", wanted);
    exit(1);
}

static TickmeshControls act(TickmeshClient *client, const TickmeshPlayer *me, float ridden_s, const Drawn *drawn) {
    TickmeshPlatform carousel = find_platform(client, "carousel");
    // Each rider takes the corner of the deck that its id gives, and looks up, so that its fireballs hit nobody.
    float turn = 2 * atan2f(carousel.rotation.y, carousel.rotation.w) + (me->id % 4 + 0.5f) * QUARTER_TURN;
    float east = carousel.position.x + 2 * sinf(turn) - me->pose.position.x;
    float south = carousel.position.z + 2 * cosf(turn) - me->pose.position.z;
    TickmeshControls controls = {.forward = hypotf(east, south) > 0.5f, .look = {atan2f(-east, -south), 1.5f}};
    if (me->platform != carousel.id) {
        if (me->in_control && drawn->cooling == 0) use(client, "dash");
    } else if (ridden_s < 7) {
        controls.crouch = 1;
        use(client, "fireball");
    } else if (drawn->mounted == 0) {
        // Walking would end the cast.
        controls.forward = 0;
        use(client, "mount");
    }
    return controls;
}

// A game draws here what this only counts.
static void draw(TickmeshClient *client, const TickmeshPlayer *me, Drawn *drawn) {
    static TickmeshAbilityState abilities[TICKMESH_MAX_ABILITIES];
    static TickmeshResourceState resources[TICKMESH_MAX_RESOURCES];
    static TickmeshModifierState modifiers[TICKMESH_MAX_MODIFIERS];
    static TickmeshProjectile projectiles[TICKMESH_MAX_ENTITIES];
    static TickmeshEntity entities[TICKMESH_MAX_ENTITIES];
    size_t count;

    drawn->crouched += me->stance == TICKMESH_STANCE_CROUCHING;
    LIST(tickmesh_client_abilities, client, abilities, &count);
    for (size_t i = 0; i < count; i++) drawn->cooling += abilities[i].cooldown_left_s > 0;
    LIST(tickmesh_client_resources, client, resources, &count);
    for (size_t i = 0; i < count; i++) drawn->drained += resources[i].amount < resources[i].max_amount;
    LIST(tickmesh_client_modifiers, client, modifiers, &count);
    for (size_t i = 0; i < count; i++) drawn->mounted += modifiers[i].mounts;
    LIST(tickmesh_client_projectiles, client, projectiles, &count);
    for (size_t i = 0; i < count; i++) {
        drawn->own_flames += projectiles[i].shooter == me->id;
        drawn->other_flames += projectiles[i].shooter != me->id;
    }
    LIST(tickmesh_client_entities, client, entities, &count);
    for (size_t i = 0; i < count; i++) {
        drawn->crouched_riders += entities[i].platform != 0 && entities[i].stance == TICKMESH_STANCE_CROUCHING;
    }
}

static bool play(TickmeshClient *client) {
    TickmeshControls controls = {0};
    TickmeshStats stats = {0};
    Drawn drawn = {0};
    for (float ridden_s = 0; ridden_s < 10;) {
        check(tickmesh_client_update(client, &controls, sizeof controls));
        if (!take_events(client)) return false;
        check(tickmesh_client_stats(client, &stats, sizeof stats));

        TickmeshPlayer me;
        if (tickmesh_client_player(client, &me, sizeof me) == TICKMESH_STATUS_OK) {
            ridden_s = (float)stats.ridden_ticks / me.tick_rate;
            draw(client, &me, &drawn);
            controls = act(client, &me, ridden_s, &drawn);
        }
        nanosleep(&(struct timespec){.tv_nsec = 16000000}, NULL);
    }
    printf("checks=%" PRIu64 " corrections=%" PRIu64 " abilities=%" PRIu64 " ridden_ticks=%" PRIu64
           " round_trip_ms=%.0f loss_percent=%.0f\n", stats.checks, stats.corrections, stats.abilities,
           stats.ridden_ticks, stats.round_trip_s * 1000, (stats.loss_down + stats.loss_up) * 50);
    printf("crouched=%u mounted=%u cooling=%u drained=%u own_flames=%u other_flames=%u crouched_riders=%u\n",
           drawn.crouched, drawn.mounted, drawn.cooling, drawn.drained, drawn.own_flames, drawn.other_flames,
           drawn.crouched_riders);
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: haven TOKEN_FILE\n", stderr);
        return 2;
    }
    FILE *file = fopen(argv[1], "rb");
    if (!file) {
        perror(argv[1]);
        return 1;
    }
    uint8_t token[TICKMESH_TOKEN_BYTES];
    size_t token_length = fread(token, 1, sizeof token, file);
    fclose(file);
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);

    TickmeshWorld *world;
    TickmeshClient *client;
    TickmeshOptions options = {.ability_events = 1, .entity_events = 1};
    check(tickmesh_world_load("haven", &world));
    TickmeshStatus status = tickmesh_client_connect(world, token, token_length, &options, sizeof options, &client);
    tickmesh_world_free(world);
    check(status);

    bool has_finished = play(client);
    tickmesh_client_free(client);
    return has_finished ? 0 : 1;
}
