// The tickmesh client library. These rules hold for every function.
//
// Errors    A call that can fail returns a TickmeshStatus, and leaves a message for tickmesh_last_error. It then has no
//           other effect, unless it says so. No panic crosses into the caller.
// Pointers  Each must be NULL or valid for the call. A NULL that is not allowed is an error, not a crash.
// Threads   The library starts none. A client has its own lock, which is why it is always passed as const. Calls on one
//           client from several threads take turns.
// Structs   A struct that is passed with its size may gain fields at its end. Pass sizeof, and zero the ones that you
//           fill. A program then works with a newer library, and with an older one for as long as it leaves the newer
//           fields zero; those that it reads from an older one are zero. Other structs never change. Enums may grow.
// Text      It is UTF-8, and ends at a NUL unless a length comes with it. A function that copies text to `buffer` adds
//           a NUL, and sets `*length` to the bytes before it. If `capacity` is too small it sets only `*length`, and
//           returns SHORT_BUFFER. `length` may be NULL, and so may `buffer` when `capacity` is 0.
// Lists     A function that lists things fills an array of `capacity` structs, and sets `*count` to how many there are.
//           There are none unless playing. If they are more than `capacity`, it fills the array, sets `*count`, and
//           returns SHORT_BUFFER. The array may be NULL when `capacity` is 0.
// State     "While playing" means that the call fails with WRONG_STATE unless the state is TICKMESH_STATE_PLAYING.

#ifndef TICKMESH_H
#define TICKMESH_H

// Generated. To rewrite it: TICKMESH_WRITE_HEADER=1 cargo test -p tickmesh-client-c --test c_header

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Raised only by a release that breaks callers. New functions, enum values and trailing fields leave it alone.
#define TICKMESH_ABI_VERSION 1

// The most abilities that a player can have.
#define TICKMESH_MAX_ABILITIES 48

// The most resources that a game can have.
#define TICKMESH_MAX_RESOURCES 8

// The most modifiers that a player can have, each stack counted.
#define TICKMESH_MAX_MODIFIERS 16

// Holds the name of an ability, a resource or a modifier, which has at most 64 bytes, and its NUL.
#define TICKMESH_NAME_CAPACITY 72

// The size of a connect token.
#define TICKMESH_TOKEN_BYTES 2048

// Jumps, when on the ground.
#define TICKMESH_BUTTON_JUMP 1

// Moves at sprinting speed.
#define TICKMESH_BUTTON_SPRINT 2

// Starts a dodge.
#define TICKMESH_BUTTON_DODGE 4

// A game's own button N, from 0 to 12, is `TICKMESH_BUTTON_GAME << N`.
#define TICKMESH_BUTTON_GAME 8

// The most entities that can be in view, the far tier aside.
#define TICKMESH_MAX_ENTITIES 2048

// A buffer of this size holds any text field and its NUL.
#define TICKMESH_TEXT_CAPACITY 129

// The result of a call. After any but OK, tickmesh_last_error has a message.
enum TickmeshStatus
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It worked.
    TICKMESH_STATUS_OK = 0,
    // A pointer that is needed is NULL.
    TICKMESH_STATUS_NULL_POINTER = 1,
    // A buffer, an array or a struct's size is too small.
    TICKMESH_STATUS_SHORT_BUFFER = 2,
    // A string is not UTF-8.
    TICKMESH_STATUS_INVALID_UTF8 = 3,
    // A number is out of range or not finite, or a field that this library does not know is set.
    TICKMESH_STATUS_INVALID_ARGUMENT = 4,
    // The bytes are not a connect token.
    TICKMESH_STATUS_INVALID_TOKEN = 5,
    // The world cannot be loaded.
    TICKMESH_STATUS_INVALID_WORLD = 6,
    // The player is not in the world yet, or the session is over.
    TICKMESH_STATUS_WRONG_STATE = 7,
    // There is no such entity in view, or no such kind, field, door, platform or ability.
    TICKMESH_STATUS_NOT_FOUND = 8,
    // The field holds another type.
    TICKMESH_STATUS_WRONG_TYPE = 9,
    // The command is over its channel's limit.
    TICKMESH_STATUS_TOO_LARGE = 10,
    // Too many reliable commands are waiting. Send it again later.
    TICKMESH_STATUS_FULL = 11,
    // A bug in the library or in a game's movement function. The client can only be freed.
    TICKMESH_STATUS_PANIC = 12,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshStatus TickmeshStatus;
#else
typedef uint32_t TickmeshStatus;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Where a session is.
enum TickmeshState
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Waiting for the first snapshot: at the start, and for a moment after TICKMESH_EVENT_TYPE_RESTARTED.
    TICKMESH_STATE_CONNECTING = 0,
    // In the world.
    TICKMESH_STATE_PLAYING = 1,
    // Over. Events and statistics can still be read.
    TICKMESH_STATE_DISCONNECTED = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshState TickmeshState;
#else
typedef uint32_t TickmeshState;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a character holds itself.
enum TickmeshStance
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Upright, on the ground or in the air.
    TICKMESH_STANCE_STANDING = 0,
    // Lower and slower.
    TICKMESH_STANCE_CROUCHING = 1,
    // In deep water.
    TICKMESH_STANCE_SWIMMING = 2,
    // On a ladder.
    TICKMESH_STANCE_CLIMBING = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshStance TickmeshStance;
#else
typedef uint32_t TickmeshStance;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What happened. Ignore a value that you do not know.
enum TickmeshEventType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // No event is waiting.
    TICKMESH_EVENT_TYPE_NONE = 0,
    // The player is in the world, for the first time.
    TICKMESH_EVENT_TYPE_JOINED = 1,
    // The stream started again. Commands and events on their way may be lost, and all entities are sent afresh.
    TICKMESH_EVENT_TYPE_RESTARTED = 2,
    // The session goes on over another connection, with nothing lost.
    TICKMESH_EVENT_TYPE_RESUMED = 3,
    // Get a new token, and pass it to tickmesh_client_offer_token. Repeated until the client is back.
    TICKMESH_EVENT_TYPE_NEED_TOKEN = 4,
    // The player is now run by `zone`.
    TICKMESH_EVENT_TYPE_ZONE = 5,
    // The server put the player somewhere, for `cause`.
    TICKMESH_EVENT_TYPE_SNAPPED = 6,
    // A prediction was wrong by `distance_m`, and has been replayed. `text` says what differed.
    TICKMESH_EVENT_TYPE_CORRECTED = 7,
    // An event of the game's. `text` is its JSON.
    TICKMESH_EVENT_TYPE_GAME = 8,
    // `text` is an operator's words for everyone.
    TICKMESH_EVENT_TYPE_BROADCAST = 9,
    // The session is over, for `reason`, which `text` puts in words. This is the last event.
    TICKMESH_EVENT_TYPE_DISCONNECTED = 10,
    // By its own prediction, the player has just used the ability that `text` names. It needs `ability_events`.
    TICKMESH_EVENT_TYPE_USED = 11,
    // `entity` is now listed by tickmesh_client_entities. This and the next two need `entity_events` in the options.
    TICKMESH_EVENT_TYPE_ENTERED = 12,
    // `entity` no longer is. After RESTARTED, all leave and enter again.
    TICKMESH_EVENT_TYPE_LEFT = 13,
    // The field that `text` names has a new value in `entity`, which is in view or is the player's own.
    TICKMESH_EVENT_TYPE_CHANGED = 14,
    // The player stands still until a download has ended. This and the next need tickmesh_client_connect_following.
    TICKMESH_EVENT_TYPE_WAITING_FOR_WORLD = 15,
    // tickmesh_client_world gives another world, and any wait is over.
    TICKMESH_EVENT_TYPE_WORLD_CHANGED = 16,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshEventType TickmeshEventType;
#else
typedef uint32_t TickmeshEventType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How closely the client follows an entity.
enum TickmeshTier
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Exact, in every snapshot. Outside a crowd, all are.
    TICKMESH_TIER_NEAR = 0,
    // Exact, five times a second.
    TICKMESH_TIER_MIDDLE = 1,
    // Within half a metre, once a second, and with no fields but its badge.
    TICKMESH_TIER_FAR = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshTier TickmeshTier;
#else
typedef uint32_t TickmeshTier;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// A kind's hit box.
enum TickmeshShape
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // It has none.
    TICKMESH_SHAPE_NONE = 0,
    // An upright capsule, with the entity's position at its foot.
    TICKMESH_SHAPE_CHARACTER = 1,
    // A ball about the entity's position.
    TICKMESH_SHAPE_BALL = 2,
    // A box about the entity's position.
    TICKMESH_SHAPE_BOX = 3,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshShape TickmeshShape;
#else
typedef uint32_t TickmeshShape;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// What a field holds, and so which tickmesh_client_get_ function reads it.
enum TickmeshFieldType
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    TICKMESH_FIELD_TYPE_BOOL = 0,
    TICKMESH_FIELD_TYPE_INT = 1,
    TICKMESH_FIELD_TYPE_FLOAT = 2,
    TICKMESH_FIELD_TYPE_ENTITY = 3,
    TICKMESH_FIELD_TYPE_TEXT = 4,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshFieldType TickmeshFieldType;
#else
typedef uint32_t TickmeshFieldType;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Who moves the player. It changes only with a snap.
enum TickmeshMode
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Both sides, by the movement function.
    TICKMESH_MODE_WALKING = 0,
    // The server, which carries the player in a ship.
    TICKMESH_MODE_SEATED = 1,
    // The client, which flies a ship by the helm in its controls.
    TICKMESH_MODE_FLYING = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshMode TickmeshMode;
#else
typedef uint32_t TickmeshMode;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Whether a command may be lost.
enum TickmeshDelivery
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // Arrives once and in order. At most 256 KiB, or the game's own limit if that is less.
    TICKMESH_DELIVERY_RELIABLE = 0,
    // Arrives at most once, in any order. At most 800 bytes.
    TICKMESH_DELIVERY_UNRELIABLE = 1,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshDelivery TickmeshDelivery;
#else
typedef uint32_t TickmeshDelivery;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// How a pilot flies its ship.
enum TickmeshHelm
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The ship comes to a stop.
    TICKMESH_HELM_NONE = 0,
    // `helm_vector` is the wanted velocity. The library keeps to the ship's limits and slides along the level.
    TICKMESH_HELM_STEER = 1,
    // `helm_vector` is the position at the next tick. The game must keep to the limits, or be snapped.
    TICKMESH_HELM_PLACE = 2,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshHelm TickmeshHelm;
#else
typedef uint32_t TickmeshHelm;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why a session ended or never began.
enum TickmeshReason
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    TICKMESH_REASON_UNKNOWN = 0,
    TICKMESH_REASON_LEFT = 1,
    TICKMESH_REASON_TIMED_OUT = 2,
    TICKMESH_REASON_PROTOCOL_MISMATCH = 3,
    TICKMESH_REASON_MOVEMENT_MISMATCH = 4,
    TICKMESH_REASON_LEVEL_MISMATCH = 5,
    TICKMESH_REASON_REPLACED = 6,
    TICKMESH_REASON_SESSION_ENDED = 7,
    TICKMESH_REASON_FULL = 8,
    TICKMESH_REASON_UNAVAILABLE = 9,
    TICKMESH_REASON_SHUTTING_DOWN = 10,
    TICKMESH_REASON_KICKED = 11,
    TICKMESH_REASON_BANNED = 12,
    TICKMESH_REASON_MAINTENANCE = 13,
    TICKMESH_REASON_NO_SUCH_CHARACTER = 14,
    TICKMESH_REASON_UNREADABLE_CHARACTER = 15,
    TICKMESH_REASON_VIOLATION = 16,
    TICKMESH_REASON_TOO_SLOW = 17,
    TICKMESH_REASON_TOKEN_EXPIRED = 18,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshReason TickmeshReason;
#else
typedef uint32_t TickmeshReason;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// Why the server put the player somewhere.
enum TickmeshSnapCause
#if defined(__cplusplus) || __STDC_VERSION__ >= 202311L
  : uint32_t
#endif // defined(__cplusplus) || __STDC_VERSION__ >= 202311L
 {
    // The character entered the world.
    TICKMESH_SNAP_CAUSE_SPAWN = 0,
    // The rules or an operator moved it, or it fell out of the world.
    TICKMESH_SNAP_CAUSE_TELEPORT = 1,
    // It boarded, took over or left a ship.
    TICKMESH_SNAP_CAUSE_AUTHORITY = 2,
    // A move of its ship broke the limits.
    TICKMESH_SNAP_CAUSE_REJECTED = 3,
    // Its zone restarted.
    TICKMESH_SNAP_CAUSE_RECOVERY = 4,
    // No input came for longer than the server waits.
    TICKMESH_SNAP_CAUSE_STARVED = 5,
    // More inputs came than the server holds.
    TICKMESH_SNAP_CAUSE_OVERRUN = 6,
};
#ifndef __cplusplus
#if __STDC_VERSION__ >= 202311L
typedef enum TickmeshSnapCause TickmeshSnapCause;
#else
typedef uint32_t TickmeshSnapCause;
#endif // __STDC_VERSION__ >= 202311L
#endif // __cplusplus

// One player's session, with its own UDP sockets. It starts a thread only to download a world. Calls from several
// threads take turns.
typedef struct TickmeshClient TickmeshClient;

// A loaded world. It never changes, and any number of clients and threads may share it.
typedef struct TickmeshWorld TickmeshWorld;

// An ability that the player has.
typedef struct TickmeshAbilityState {
    // As the game declared it.
    char name[TICKMESH_NAME_CAPACITY];
    // 1 if it could be started now, with its cost, its cooldown and all that forbids it, or else 0.
    uint32_t is_ready;
    // How many uses it has left.
    uint32_t charges;
    // How many it has at most.
    uint32_t max_charges;
    // Until the next charge comes back. It is zero when all are there.
    float cooldown_left_s;
    // How long one charge takes to come back.
    float cooldown_s;
    // Until it happens. It is zero unless it is being cast.
    float cast_left_s;
    // From the press until it happens.
    float cast_time_s;
} TickmeshAbilityState;

// How much the player has of a resource, such as stamina or mana.
typedef struct TickmeshResourceState {
    // As the game declared it.
    char name[TICKMESH_NAME_CAPACITY];
    // From zero to `max_amount`.
    float amount;
    // How much the player has when it is full.
    float max_amount;
} TickmeshResourceState;

// One stack of a modifier that the player has.
typedef struct TickmeshModifierState {
    // As the game declared it.
    char name[TICKMESH_NAME_CAPACITY];
    // Until it ends. It is infinite if it lasts until the rules remove it.
    float left_s;
    // 1 if it is a root, so that the player cannot move itself, or else 0.
    uint32_t roots;
    // 1 if it is a stun, so that the player can neither move, turn nor use an ability, or else 0.
    uint32_t stuns;
    // 1 if it seats the player on a mount, or else 0.
    uint32_t mounts;
} TickmeshModifierState;

// A position or a velocity. Unless converted, it is in metres, with +X right, +Y up and -Z forward, as in Godot.
typedef struct TickmeshVec3 {
    float x;
    float y;
    float z;
} TickmeshVec3;

// A rotation, as a unit quaternion.
typedef struct TickmeshQuat {
    float x;
    float y;
    float z;
    float w;
} TickmeshQuat;

// Where a character looks. Unless converted, it is in radians, and zero faces -Z.
typedef struct TickmeshLook {
    // To the left.
    float yaw;
    // Above the horizon.
    float pitch;
} TickmeshLook;

// How to run a client. Zero is each field's default.
typedef struct TickmeshOptions {
    // A prediction whose position is within this of the server's is left alone. By default it must be exact.
    float tolerance_m;
    // How long to go on trying to resume a silent session. By default 100 s.
    float patience_s;
    // Unless it is 0, events of the type USED are reported.
    uint32_t ability_events;
    // Unless it is 0, events of the types ENTERED, LEFT and CHANGED are reported.
    uint32_t entity_events;
    // Unless it is 0, a crowd is followed in tiers, and tickmesh_client_figures has all of it.
    uint32_t crowds;
} TickmeshOptions;

// What the player wants in this frame. All zeros stands still, facing -Z.
typedef struct TickmeshControls {
    // The TICKMESH_BUTTON_ bits that are down. A press shorter than a tick is not lost.
    uint32_t buttons;
    // Clamped to -1 to 1.
    float right;
    // Clamped to -1 to 1.
    float forward;
    // Where the player looks, which is also which way is forward.
    struct TickmeshLook look;
    // A TickmeshHelm. It counts only while flying.
    uint32_t helm;
    // What `helm` says it is.
    struct TickmeshVec3 helm_vector;
    // How the ship is turned. Unless `helm` is NONE, it must not be all zeros.
    struct TickmeshQuat helm_rotation;
    // Unless it is 0, the player crouches, in a world that allows it. In water it dives.
    uint32_t crouch;
} TickmeshControls;

// Where something is drawn.
typedef struct TickmeshPose {
    // For a character, its feet.
    struct TickmeshVec3 position;
    // For a character, where it looks.
    struct TickmeshQuat rotation;
    // In metres a second. A rider's leaves out its platform's.
    struct TickmeshVec3 velocity;
} TickmeshPose;

// An entity in view.
typedef struct TickmeshEntity {
    // World-wide, and never reused.
    uint64_t id;
    // The index of its kind.
    uint32_t kind;
    // 1 if it is a player's character, or else 0.
    uint32_t is_character;
    // Where to draw it in this frame, interpolated.
    struct TickmeshPose pose;
    // Whether it stands, crouches, swims or climbs.
    TickmeshStance stance;
    // The id of the platform that it rides, or zero.
    uint32_t platform;
} TickmeshEntity;

// Something that happened. Fields that its type does not name are zero.
typedef struct TickmeshEvent {
    // What.
    TickmeshEventType event_type;
    // A TickmeshSnapCause.
    uint32_t cause;
    // A TickmeshReason.
    uint32_t reason;
    // With `reason`: in how many seconds another login may succeed, or zero if the server did not say.
    uint32_t retry_after_s;
    // A zone's id.
    uint64_t zone;
    // The size of a correction.
    double distance_m;
    // Valid UTF-8, then a NUL. Never NULL.
    const char *text;
    // Its bytes, without that NUL.
    size_t text_length;
    // An entity's id.
    uint64_t entity;
} TickmeshEvent;

// An entity in view in any tier.
typedef struct TickmeshFigure {
    // World-wide, and never reused.
    uint64_t id;
    // The index of its kind.
    uint32_t kind;
    // Unless it is FAR, it is among the entities too, and has fields.
    TickmeshTier tier;
    // Where to draw it in this frame. One that is far is turned only by its yaw.
    struct TickmeshPose pose;
    // Whether it stands, crouches, swims or climbs.
    TickmeshStance stance;
    // The value of the field that the game has made its kind's badge, or zero.
    uint32_t badge;
} TickmeshFigure;

// A kind of entity.
typedef struct TickmeshKind {
    // Its hit box.
    TickmeshShape shape;
    // Half that shape's size along each axis. For CHARACTER, x and z are the kind's radius, and y is half its height.
    struct TickmeshVec3 half_extents;
    // How many fields it has.
    uint32_t field_count;
    // For the shape CHARACTER, the height of one who crouches. It is zero in a world where nobody can, and for a
    // creature with a size of its own.
    float crouch_height_m;
    // 1 if its entities are listed by tickmesh_client_projectiles, or else 0.
    uint32_t is_projectile;
    // 1 if characters collide with its entities, or else 0.
    uint32_t is_solid;
    // The least corner of the box that holds what they collide with, about the entity's position and before its yaw.
    struct TickmeshVec3 solid_min;
    // The greatest corner of that box.
    struct TickmeshVec3 solid_max;
} TickmeshKind;

// A field of a kind.
typedef struct TickmeshField {
    // What it holds.
    TickmeshFieldType field_type;
    // 1 if only an entity's owner is told of it, while others read its initial value; or else 0.
    uint32_t owner_only;
} TickmeshField;

// A moving platform in this frame.
typedef struct TickmeshPlatform {
    // Its place among its map's, counted from 1.
    uint32_t id;
    // Where to draw its origin.
    struct TickmeshVec3 position;
    // How it is turned.
    struct TickmeshQuat rotation;
    // The least corner of the box that holds its shape, about its origin and before it is turned.
    struct TickmeshVec3 solid_min;
    // The greatest corner of that box.
    struct TickmeshVec3 solid_max;
} TickmeshPlatform;

// The local player in this frame.
typedef struct TickmeshPlayer {
    // Its entity.
    uint64_t id;
    // The ship that it is in, unless it is walking.
    uint64_t ship;
    // The zone that runs it, or zero until the server has said.
    uint64_t zone;
    // Where to draw it, or its ship: predicted, and smooth between ticks and corrections.
    struct TickmeshPose pose;
    // Exactly where its latest input left it. The next input's shot starts `eye_height_m` above this.
    struct TickmeshVec3 predicted_position;
    // Where the server's newest snapshot has it.
    struct TickmeshVec3 server_position;
    // Where it looks in that snapshot. Turn the camera to this on joining and on a snap.
    struct TickmeshLook server_look;
    // Who moves it.
    TickmeshMode mode;
    // 1 if the server has accepted a move since the last snap, or else 0.
    uint32_t in_control;
    // 1 if it stands on something, or else 0.
    uint32_t grounded;
    // Ticks left of a dodge.
    uint32_t dodge_ticks;
    // Ticks until the next dodge.
    uint32_t cooldown_ticks;
    // The state of a game's own movement function.
    uint32_t custom;
    // The low 16 bits of the next input's number, which the game's rules see too.
    uint32_t next_input;
    // Ticks per second.
    uint32_t tick_rate;
    // From the feet to the eyes, in its stance.
    float eye_height_m;
    // While flying, the ship's top speed.
    float ship_speed_m_s;
    // While flying, the ship's fastest gain of velocity.
    float ship_acceleration_m_s2;
    // While flying, the ball about the ship's centre that must stay clear of the level.
    float ship_radius_m;
    // Whether it stands, crouches, swims or climbs.
    TickmeshStance stance;
    // The id of the platform that it rides, or zero.
    uint32_t platform;
} TickmeshPlayer;

// A projectile in flight.
typedef struct TickmeshProjectile {
    // The same in every frame of its flight, also when the server confirms it.
    uint64_t key;
    // Its entity, for its fields. It is zero for one that the player has just launched.
    uint64_t entity;
    // Who launched it, or zero.
    uint64_t shooter;
    // The index of its kind.
    uint32_t kind;
    // It hits an entity that it comes this near to.
    float radius_m;
    // Where to draw it in this frame. It faces the way that it flies.
    struct TickmeshPose pose;
} TickmeshProjectile;

// Totals since the first spawn, and the present state of the link.
typedef struct TickmeshStats {
    // Ticks predicted.
    uint64_t ticks;
    // Comparisons with the server's state.
    uint64_t checks;
    // Comparisons that failed.
    uint64_t corrections;
    // Snaps, the first spawn aside.
    uint64_t snaps;
    // Changes of zone.
    uint64_t handoffs;
    // Changes of connection.
    uint64_t resumes;
    // Snapshots that were the newest when they came.
    uint64_t snapshots;
    // Ticks on which the server had no input.
    uint64_t starved_ticks;
    // UDP payload received.
    uint64_t bytes_down;
    // UDP payload sent.
    uint64_t bytes_up;
    // Datagrams that were ignored.
    uint64_t dropped;
    // The time since the first spawn.
    double played_s;
    // The length of the player's path, by the server's positions and without its snaps.
    double distance_m;
    // The present round trip.
    float round_trip_s;
    // How far behind the newest snapshot others are drawn.
    float draw_delay_s;
    // The longest wait for a snapshot.
    float max_snapshot_gap_s;
    // The share of the server's packets that were lost lately, from 0 to 1.
    float loss_down;
    // The share of the client's packets that were lost lately, from 0 to 1.
    float loss_up;
    // The present depth of the server's buffer of inputs.
    uint32_t buffer_ticks;
    // Uses of abilities that were predicted, and that the server confirmed.
    uint64_t abilities;
    // Modifiers, pushes and impulses that the rules gave or ended, once the player has had an ability or a modifier.
    uint64_t surprises;
    // Ticks on which the server had the player standing on a platform.
    uint64_t ridden_ticks;
    // Published worlds that the player went on in.
    uint64_t world_changes;
} TickmeshStats;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's TICKMESH_ABI_VERSION, which must equal the header's.
//
// Any thread. Owns nothing.
uint32_t tickmesh_abi_version(void);

// Asks for an ability to start with the next input, while playing, and gets whether it will. It will not if it is not
// ready, if that input has another already, or if it is a sprint, which follows its button. The call fails with
// NOT_FOUND unless the player has the ability. `will_start` may be NULL.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_use_ability(const struct TickmeshClient *client, const char *name, bool *will_start);

// Lists the abilities that the player has been granted, in the game's order, as its prediction has them.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_abilities(const struct TickmeshClient *client,
                                         struct TickmeshAbilityState *abilities,
                                         size_t ability_size,
                                         size_t capacity,
                                         size_t *count);

// Lists every resource of the game with its predicted amount, once the player has had an ability or a modifier.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_resources(const struct TickmeshClient *client,
                                         struct TickmeshResourceState *resources,
                                         size_t resource_size,
                                         size_t capacity,
                                         size_t *count);

// Lists the player's modifiers, oldest first, as its prediction has them.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_modifiers(const struct TickmeshClient *client,
                                         struct TickmeshModifierState *modifiers,
                                         size_t modifier_size,
                                         size_t capacity,
                                         size_t *count);

// A position or velocity for Unity: metres, with +X right, +Y up and +Z forward. Any thread; by value.
struct TickmeshVec3 tickmesh_vec3_to_unity(struct TickmeshVec3 vector);

// A position or velocity from Unity. Any thread; by value.
struct TickmeshVec3 tickmesh_vec3_from_unity(struct TickmeshVec3 vector);

// A rotation for Unity. Any thread; by value.
struct TickmeshQuat tickmesh_quat_to_unity(struct TickmeshQuat rotation);

// A rotation from Unity. Any thread; by value.
struct TickmeshQuat tickmesh_quat_from_unity(struct TickmeshQuat rotation);

// A look as Unity's Euler angles in degrees: yaw is y, and pitch is x. Any thread; by value.
struct TickmeshLook tickmesh_look_to_unity(struct TickmeshLook look);

// A look from Unity's Euler angles, in which a pitch of 350 is 10 degrees up. Any thread; by value.
struct TickmeshLook tickmesh_look_from_unity(struct TickmeshLook look);

// A position or velocity for Unreal: centimetres, with +X forward, +Y right and +Z up. Any thread; by value.
struct TickmeshVec3 tickmesh_vec3_to_unreal(struct TickmeshVec3 vector);

// A position or velocity from Unreal. Any thread; by value.
struct TickmeshVec3 tickmesh_vec3_from_unreal(struct TickmeshVec3 vector);

// A rotation for Unreal. Any thread; by value.
struct TickmeshQuat tickmesh_quat_to_unreal(struct TickmeshQuat rotation);

// A rotation from Unreal. Any thread; by value.
struct TickmeshQuat tickmesh_quat_from_unreal(struct TickmeshQuat rotation);

// A look as the Yaw and Pitch of Unreal's FRotator, in degrees. Any thread; by value.
struct TickmeshLook tickmesh_look_to_unreal(struct TickmeshLook look);

// A look from Unreal's FRotator, in which a pitch of 350 is 10 degrees down. Any thread; by value.
struct TickmeshLook tickmesh_look_from_unreal(struct TickmeshLook look);

// Starts connecting with the raw bytes of a token from the studio's backend. `options` may be NULL. It does not wait:
// updates lead to TICKMESH_EVENT_TYPE_JOINED or TICKMESH_EVENT_TYPE_DISCONNECTED.
//
// Any thread. The caller owns `*client`, and frees it with tickmesh_client_free. On failure it is NULL. The token is
// copied, and `world` may be freed at once.
TickmeshStatus tickmesh_client_connect(const struct TickmeshWorld *world,
                                       const uint8_t *token,
                                       size_t token_length,
                                       const struct TickmeshOptions *options,
                                       size_t options_size,
                                       struct TickmeshClient **client);

// The same for a client that downloads the worlds that are published, and plays on in them. If `world` is NULL, it
// downloads the server's first. `cache` is a folder for the last few, or NULL.
//
// Any thread. The caller owns `*client`, and frees it with tickmesh_client_free. On failure it is NULL. Keeps no pointer.
TickmeshStatus tickmesh_client_connect_following(const struct TickmeshWorld *world,
                                                 const uint8_t *token,
                                                 size_t token_length,
                                                 const struct TickmeshOptions *options,
                                                 size_t options_size,
                                                 const char *cache,
                                                 struct TickmeshClient **client);

// Runs one frame, at any frame rate: receives, predicts and sends. It never blocks. Once the session is over it fails
// with WRONG_STATE.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_update(const struct TickmeshClient *client,
                                      const struct TickmeshControls *controls,
                                      size_t controls_size);

// Gets where the session is. Only an update or a disconnect changes it.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_state(const struct TickmeshClient *client, TickmeshState *state);

// Queues a command for the game, which is JSON, while playing. `delivery` is a TickmeshDelivery. The server drops a
// command that its game cannot parse.
//
// Any thread. The text is copied.
TickmeshStatus tickmesh_client_send_command(const struct TickmeshClient *client,
                                            uint32_t delivery,
                                            const char *json,
                                            size_t json_length);

// Answers TICKMESH_EVENT_TYPE_NEED_TOKEN with a new token from the studio's backend.
//
// Any thread. The token is copied.
TickmeshStatus tickmesh_client_offer_token(const struct TickmeshClient *client,
                                           const uint8_t *token,
                                           size_t token_length);

// Logs out, unless the session is over already. Commands that are still queued are lost.
//
// Any thread. The caller still owns `client`.
TickmeshStatus tickmesh_client_disconnect(const struct TickmeshClient *client);

// Logs out and frees a client. NULL is ignored.
//
// Any thread, once no other call is using `client`. Takes ownership.
void tickmesh_client_free(struct TickmeshClient *client);

// Lists the entities in view, the player's own, the projectiles and the far tier aside.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_entities(const struct TickmeshClient *client,
                                        struct TickmeshEntity *entities,
                                        size_t entity_size,
                                        size_t capacity,
                                        size_t *count);

// Gets one entity in view, which may be the player's own or a projectile, while playing. It takes constant time.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_entity(const struct TickmeshClient *client,
                                      uint64_t id,
                                      struct TickmeshEntity *entity,
                                      size_t entity_size);

// Gets a bool field of an entity in view, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_get_bool(const struct TickmeshClient *client,
                                        uint64_t id,
                                        const char *name,
                                        bool *value);

// Gets an int field of an entity in view, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_get_int(const struct TickmeshClient *client,
                                       uint64_t id,
                                       const char *name,
                                       int64_t *value);

// Gets a float field of an entity in view, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_get_float(const struct TickmeshClient *client,
                                         uint64_t id,
                                         const char *name,
                                         float *value);

// Gets an entity field of an entity in view, while playing. Zero is no entity.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_get_entity(const struct TickmeshClient *client,
                                          uint64_t id,
                                          const char *name,
                                          uint64_t *value);

// Copies a text field of an entity in view, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_get_text(const struct TickmeshClient *client,
                                        uint64_t id,
                                        const char *name,
                                        char *buffer,
                                        size_t capacity,
                                        size_t *length);

// Takes the next event, or one of type NONE. Take them all after each update: 32 MiB of them end the session.
//
// One thread at a time. The client owns `event->text`, which lasts until its next poll or until it is freed.
TickmeshStatus tickmesh_client_poll_event(const struct TickmeshClient *client,
                                          struct TickmeshEvent *event,
                                          size_t event_size);

// Lists the entities in view and, with the option `crowds`, the far tier, which may have tens of thousands.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_figures(const struct TickmeshClient *client,
                                       struct TickmeshFigure *figures,
                                       size_t figure_size,
                                       size_t capacity,
                                       size_t *count);

// Gets how many kinds the game has, while playing. Their indexes start at 0, which is the players'.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_kind_count(const struct TickmeshClient *client, uint32_t *count);

// Gets the index of the kind with this name, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_find_kind(const struct TickmeshClient *client, const char *name, uint32_t *kind);

// Describes a kind, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_kind(const struct TickmeshClient *client,
                                    uint32_t kind,
                                    struct TickmeshKind *info,
                                    size_t info_size);

// Copies a kind's name, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_kind_name(const struct TickmeshClient *client,
                                         uint32_t kind,
                                         char *buffer,
                                         size_t capacity,
                                         size_t *length);

// Describes a kind's field, by its index, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_field(const struct TickmeshClient *client,
                                     uint32_t kind,
                                     uint32_t field,
                                     struct TickmeshField *info,
                                     size_t info_size);

// Copies the name of a kind's field, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_field_name(const struct TickmeshClient *client,
                                          uint32_t kind,
                                          uint32_t field,
                                          char *buffer,
                                          size_t capacity,
                                          size_t *length);

// Lists all platforms of the player's map, in order of id.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_platforms(const struct TickmeshClient *client,
                                         struct TickmeshPlatform *platforms,
                                         size_t platform_size,
                                         size_t capacity,
                                         size_t *count);

// Copies the name of a platform of the player's map, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_platform_name(const struct TickmeshClient *client,
                                             uint32_t id,
                                             char *buffer,
                                             size_t capacity,
                                             size_t *length);

// Gets the local player, while playing.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_player(const struct TickmeshClient *client,
                                      struct TickmeshPlayer *player,
                                      size_t player_size);

// Copies the name of the map that the player is on, while playing. It changes only with a snap.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_map_name(const struct TickmeshClient *client,
                                        char *buffer,
                                        size_t capacity,
                                        size_t *length);

// Gets whether a door of the player's map can be passed, while playing. Doors far from the player read as closed.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_is_door_open(const struct TickmeshClient *client, const char *name, bool *is_open);

// Gets how far a ray goes before it meets the level, a closed door, a platform or a solid entity, while playing.
// That is `range_m` if it meets none.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_cast_ray(const struct TickmeshClient *client,
                                        struct TickmeshVec3 origin,
                                        struct TickmeshVec3 direction,
                                        float range_m,
                                        float *distance_m);

// Lists the projectiles to draw in this frame. The player's own are here from the frame in which it launches them.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_projectiles(const struct TickmeshClient *client,
                                           struct TickmeshProjectile *projectiles,
                                           size_t projectile_size,
                                           size_t capacity,
                                           size_t *count);

// Gets the statistics, in any state. They stop changing when the session ends.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_stats(const struct TickmeshClient *client,
                                     struct TickmeshStats *stats,
                                     size_t stats_size);

// The message of this thread's last failed call, or "" if there has been none. Never NULL.
//
// The calling thread only. The library owns the string, and overwrites it at that thread's next failure.
const char *tickmesh_last_error(void);

// Loads the same world as the server's: "frontier", "haven", "field", or the path of a world file, a level or a
// pack. It blocks.
//
// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
TickmeshStatus tickmesh_world_load(const char *source, struct TickmeshWorld **world);

// Reads the bytes of a pack. It blocks.
//
// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
TickmeshStatus tickmesh_world_from_pack(const uint8_t *pack, size_t pack_length, struct TickmeshWorld **world);

// Copies a world's game data, as one JSON object.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_world_data(const struct TickmeshWorld *world, char *buffer, size_t capacity, size_t *length);

// Copies the corners of a map's triangles, three for each and counter-clockwise from outside, as far as `capacity`
// corners go. `*count` is set to how many there are in all.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_world_triangles(const struct TickmeshWorld *world,
                                        const char *map,
                                        struct TickmeshVec3 *corners,
                                        size_t capacity,
                                        size_t *count);

// Gets the world that a client is in, as after TICKMESH_EVENT_TYPE_WORLD_CHANGED. It fails with WRONG_STATE until a
// client that began with none has the server's.
//
// Any thread. The caller owns `*world`, and frees it with tickmesh_world_free. On failure it is NULL.
TickmeshStatus tickmesh_client_world(const struct TickmeshClient *client, struct TickmeshWorld **world);

// Gets how far the download of a world has come. Both are 0 while there is none.
//
// Any thread. Keeps no pointer.
TickmeshStatus tickmesh_client_download(const struct TickmeshClient *client,
                                        uint64_t *received_bytes,
                                        uint64_t *total_bytes);

// Frees a world. Its clients go on working. NULL is ignored.
//
// Any thread, once no other call is using `world`. Takes ownership.
void tickmesh_world_free(struct TickmeshWorld *world);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* TICKMESH_H */
