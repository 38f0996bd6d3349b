//! Turns the keyboard and mouse into the SDK's controls, frontier's commands and the playground's switches.

use macroquad::input::KeyCode::{self, *};
use macroquad::input::{self, MouseButton, is_key_down, is_key_pressed, is_mouse_button_pressed};
use macroquad::time::get_frame_time;
use tickmesh_client::{Ability, Angles, Buttons, Client, Controls, Helm, Mode, Quat, Vec3};
use tickmesh_frontier::{self as frontier, BLAST, Command, HOSTILE, MELEE, SHOOT};

use crate::net::{MAX_LAG_MS, Trouble};

/// The list on the screen.
pub const HELP: [(&str, &str); 19] = [
    ("W A S D", "move"),
    ("mouse, arrows", "look"),
    ("Shift", "sprint"),
    ("Ctrl", "crouch, dive"),
    ("Space  C", "jump, dodge; up, down"),
    ("1  2  3", "shoot, melee, blast"),
    ("H", "fight or make peace"),
    ("E", "use, board, leave"),
    ("T  B  Y", "talk, buy oil, pray"),
    ("G  F", "call a ship, fly it"),
    ("R", "take a portal"),
    ("Enter", "chat"),
    ("V", "first or third person"),
    ("[  ]", "less, more lag"),
    ("-  =", "less, more loss"),
    ("0", "clean link"),
    ("P", "prediction"),
    ("click  Esc", "take, free the mouse"),
    ("F1  F10", "this list, quit"),
];

/// Each ability with the name of its key. Two have no key of their own, since they follow a button.
const ABILITIES: [(Ability, &str, Option<KeyCode>); 12] = [
    (frontier::SPRINT, "Shift", None),
    (frontier::DOUBLE_JUMP, "Space", None),
    (frontier::DASH, "Q", Some(Q)),
    (frontier::BLINK, "4", Some(Key4)),
    (frontier::LEAP, "5", Some(Key5)),
    (frontier::CHARGE, "6", Some(Key6)),
    (frontier::FIREBALL, "7", Some(Key7)),
    (frontier::FROST, "8", Some(Key8)),
    (frontier::SNARE, "9", Some(Key9)),
    (frontier::WALL, "X", Some(X)),
    (frontier::MOUNT, "M", Some(M)),
    (frontier::STEALTH, "Z", Some(Z)),
];

const MOUSE_RAD_PER_PIXEL: f32 = 0.003;
const ARROW_RAD_S: f32 = 1.6;
/// Short of straight up, where the camera would flip.
const MAX_PITCH_RAD: f32 = 1.5;
const LAG_STEP_MS: u32 = 50;
const LOSS_STEP_PERCENT: u32 = 10;

/// What the player has set.
#[derive(Default)]
pub struct Keys {
    pub yaw: f32,
    pub pitch: f32,
    pub trouble: Trouble,
    pub hides_prediction: bool,
    pub hides_help: bool,
    pub is_first_person: bool,
    pub wants_to_quit: bool,
    /// Where the mouse was in the last frame, while the window holds it.
    mouse: Option<(f32, f32)>,
}

/// A tap may begin and end within one frame.
fn is_held(key: KeyCode) -> bool {
    is_key_down(key) || is_key_pressed(key)
}

fn axis(less: KeyCode, more: KeyCode) -> f32 {
    f32::from(is_held(more)) - f32::from(is_held(less))
}

fn adjust(value: u32, (less, more): (KeyCode, KeyCode), step: u32, most: u32) -> u32 {
    let by = |key| step * u32::from(is_key_pressed(key));
    (value + by(more)).saturating_sub(by(less)).min(most)
}

impl Keys {
    /// Where the player looks.
    pub fn look(&self) -> Quat {
        Angles::from_radians(self.yaw, self.pitch, 0.0).to_quat()
    }

    /// No key down.
    pub fn idle(&self) -> Controls {
        Controls::walking([0.0; 2], self.yaw, self.pitch)
    }

    /// Reads this frame's input.
    pub fn read(&mut self, mode: Mode) -> Controls {
        self.switch();
        self.turn();
        let clicked = |button| self.mouse.is_some() && is_mouse_button_pressed(button);
        let buttons = [
            (Buttons::JUMP, is_held(Space)),
            (Buttons::SPRINT, is_held(LeftShift) || is_held(RightShift)),
            (Buttons::DODGE, is_held(C)),
            (SHOOT, is_key_pressed(Key1) || clicked(MouseButton::Left)),
            (MELEE, is_key_pressed(Key2) || clicked(MouseButton::Right)),
            (BLAST, is_key_pressed(Key3) || clicked(MouseButton::Middle)),
        ];
        self.hold_mouse();
        let [right, forward] = [axis(A, D), axis(S, W)];
        if let Mode::Flying(_, limits) = mode {
            let way = self.look() * Vec3::new(right, 0.0, -forward) + Vec3::Y * axis(C, Space);
            let speed_m_s = limits.speed_m_s * if is_held(LeftShift) || is_held(RightShift) { 1.0 } else { 0.5 };
            return self.idle().flying(Helm::Steer(way.normalize_or_zero() * speed_m_s, self.look()));
        }
        let down = buttons.into_iter().filter_map(|(button, is_down)| is_down.then_some(button));
        let walking = Controls::walking([right, forward], self.yaw, self.pitch);
        down.fold(walking.crouching(is_held(LeftControl) || is_held(RightControl)), Controls::pressing)
    }

    fn switch(&mut self) {
        self.hides_prediction ^= is_key_pressed(P);
        self.hides_help ^= is_key_pressed(F1);
        self.is_first_person ^= is_key_pressed(V);
        self.wants_to_quit |= is_key_pressed(F10);
        let Trouble { lag_ms, loss_percent } = if is_key_pressed(Key0) { Trouble::default() } else { self.trouble };
        self.trouble = Trouble {
            lag_ms: adjust(lag_ms, (LeftBracket, RightBracket), LAG_STEP_MS, MAX_LAG_MS),
            loss_percent: adjust(loss_percent, (Minus, Equal), LOSS_STEP_PERCENT, 100),
        };
    }

    fn turn(&mut self) {
        let (x, y) = input::mouse_position();
        let (old_x, old_y) = self.mouse.as_mut().map_or((x, y), |old| std::mem::replace(old, (x, y)));
        let arrow_rad = ARROW_RAD_S * get_frame_time();
        self.yaw += (old_x - x) * MOUSE_RAD_PER_PIXEL + axis(Right, Left) * arrow_rad;
        self.pitch += (old_y - y) * MOUSE_RAD_PER_PIXEL + axis(Down, Up) * arrow_rad;
        self.pitch = self.pitch.clamp(-MAX_PITCH_RAD, MAX_PITCH_RAD);
    }

    fn hold_mouse(&mut self) {
        if is_key_pressed(Escape) {
            self.set_mouse_held(false);
        } else if self.mouse.is_none() && is_mouse_button_pressed(MouseButton::Left) {
            self.set_mouse_held(true);
        }
    }

    fn set_mouse_held(&mut self, is_held: bool) {
        input::set_cursor_grab(is_held);
        input::show_mouse(!is_held);
        self.mouse = is_held.then(input::mouse_position);
    }

    /// Forgets how the mouse moved in this frame.
    pub fn skip(&mut self) {
        self.mouse = self.mouse.map(|_| input::mouse_position());
    }
}

/// The ability asked for in this frame.
pub fn ability() -> Option<Ability> {
    ABILITIES.into_iter().find(|(.., key)| key.is_some_and(is_key_pressed)).map(|(ability, ..)| ability)
}

/// The name of an ability's key.
pub fn label(name: &str) -> &'static str {
    ABILITIES.into_iter().find(|(ability, ..)| ability.0 == name).map_or("", |(_, label, _)| label)
}

/// The commands asked for in this frame.
pub fn commands(client: &Client, party: &str) -> Vec<Command> {
    let is_hostile = client.me().and_then(|me| client.entity(me)?.get(HOSTILE)) == Some(true);
    let all = [
        (E, Command::Use),
        (G, Command::CallShip),
        (F, Command::Fly(!matches!(client.mode(), Some(Mode::Flying(..))))),
        (R, Command::Portal { party: party.into() }),
        (T, Command::Talk),
        (B, Command::Buy { item: "oil".into() }),
        (Y, Command::Pray),
        (H, Command::Hostile(!is_hostile)),
    ];
    all.into_iter().filter_map(|(key, command)| is_key_pressed(key).then_some(command)).collect()
}
