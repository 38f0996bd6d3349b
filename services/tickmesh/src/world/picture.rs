//! Draws a map from above, with what is walkable. X runs to the right, and Z down.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use tickmesh_nav::reach::Reach;
use tickmesh_world::{Map, Vec2, Vec3};

/// Pixels on the longer side.
const SIDE: f32 = 1_024.0;
pub(super) const LEGEND: &str = "green is reached on foot, orange is walkable but cut off, grey is not walkable; \
                                 blue dots are spawn points, white dots markers, and red dots those that are cut off";
const REACHED: Vec3 = Vec3::new(70.0, 200.0, 100.0);
const CUT_OFF: Vec3 = Vec3::new(235.0, 150.0, 60.0);
const LEVEL: Vec3 = Vec3::splat(150.0);
const SPAWN: Vec3 = Vec3::new(30.0, 70.0, 255.0);
const MARKER: Vec3 = Vec3::splat(255.0);
const STRANDED: Vec3 = Vec3::new(255.0, 0.0, 30.0);

struct Canvas {
    bounds: (Vec3, Vec3),
    pixel_m: f32,
    size: [usize; 2],
    pixels: Vec<[u8; 3]>,
}

impl Canvas {
    fn new(bounds @ (min, max): (Vec3, Vec3)) -> Self {
        let extent = Vec2::new(max.x - min.x, max.z - min.z);
        let pixel_m = extent.max_element() / SIDE;
        let size = (extent / pixel_m).to_array().map(|pixels| (pixels.round() as usize).max(1));
        Self { bounds, pixel_m, size, pixels: vec![[20; 3]; size[0] * size[1]] }
    }

    /// Higher is lighter.
    fn shade(&self, colour: Vec3, height_m: f32) -> Vec3 {
        let (min, max) = self.bounds;
        colour * (0.6 + 0.4 * (height_m - min.y) / (max.y - min.y).max(1.0))
    }

    /// Colours the pixels whose middles are in a box.
    fn fill(&mut self, min: Vec3, max: Vec3, colour: Vec3) {
        let [low, high] = [min, max].map(|corner| ((corner - self.bounds.0) / self.pixel_m).round().as_uvec3());
        for z in low.z as usize..(high.z as usize).min(self.size[1]) {
            for x in low.x as usize..(high.x as usize).min(self.size[0]) {
                self.pixels[z * self.size[0] + x] = colour.to_array().map(|part| part as u8);
            }
        }
    }

    fn dot(&mut self, position: Vec3, radius_pixels: f32, colour: Vec3) {
        self.fill(position - radius_pixels * self.pixel_m, position + radius_pixels * self.pixel_m, colour);
    }

    fn draw_level(&mut self, map: &Map) {
        let ((min, max), [width, depth]) = (self.bounds, self.size);
        for (x, z) in (0..depth).flat_map(|z| (0..width).map(move |x| (x as f32, z as f32))) {
            let sky = (min + Vec3::new(x + 0.5, 0.0, z + 0.5) * self.pixel_m).with_y(max.y + 1.0);
            if let Some(drop_m) = map.level.cast_ray(sky, Vec3::NEG_Y, f32::MAX) {
                self.dot(sky, 0.5, self.shade(LEVEL, sky.y - drop_m));
            }
        }
    }

    fn write(&self, path: &Path) -> anyhow::Result<()> {
        let mut encoder =
            png::Encoder::new(BufWriter::new(File::create(path)?), self.size[0] as u32, self.size[1] as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }
}

pub(super) fn draw(map: &Map, reach: &Reach, path: &Path) -> anyhow::Result<()> {
    let mut canvas = Canvas::new(map.level.bounds());
    canvas.draw_level(map);
    // What is reached goes on top, since a roof would hide it.
    let mut patches: Vec<_> = reach.graph().patches().map(|patch| (reach.has(patch.spot), patch)).collect();
    patches.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.min.y.total_cmp(&b.1.min.y)));
    for (is_reached, patch) in patches {
        canvas.fill(patch.min, patch.max, canvas.shade(if is_reached { REACHED } else { CUT_OFF }, patch.min.y));
    }
    let spawns = map.spawns.iter().map(|spawn| (spawn.position, 1.5, SPAWN));
    for (position, radius, colour) in spawns.chain(map.markers.iter().map(|marker| (marker.position, 2.5, MARKER))) {
        let (radius, colour) = if reach.has_position(position) { (radius, colour) } else { (4.0, STRANDED) };
        canvas.dot(position, radius, colour);
    }
    canvas.write(path)
}
