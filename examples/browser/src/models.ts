// Plain shapes for a world and its entities. A game would load its own art here.

import * as THREE from "three";
import type { Box, WorldMap } from "tickmesh";
import type { Game } from "./game";

export type Model = THREE.Mesh<THREE.BufferGeometry, THREE.MeshLambertMaterial>;

const COLOURS: Record<string, string> = { player: "#3f8cff", wolf: "#6b6b76", flame: "#ff7a1a", ice: "#bfeaff" };

function paint(color: THREE.ColorRepresentation, opacity = 1): THREE.MeshLambertMaterial {
  return new THREE.MeshLambertMaterial({ color, opacity, transparent: opacity < 1, side: THREE.DoubleSide });
}

function fromTriangles(corners: Float32Array): THREE.BufferGeometry {
  const geometry = new THREE.BufferGeometry().setAttribute("position", new THREE.BufferAttribute(corners, 3));
  geometry.computeVertexNormals();
  return geometry;
}

function box({ min, max }: Box, material: THREE.Material): THREE.Mesh {
  const geometry = new THREE.BoxGeometry(max.x - min.x, max.y - min.y, max.z - min.z);
  return new THREE.Mesh(geometry.translate((min.x + max.x) / 2, (min.y + max.y) / 2, (min.z + max.z) / 2), material);
}

/** Ground is green and walls are grey, and each triangle has a shade of its own so that movement shows. */
export function levelModel(corners: Float32Array): THREE.Mesh {
  const geometry = fromTriangles(corners);
  const [normals, colours] = [geometry.getAttribute("normal"), new Float32Array(corners.length)];
  for (let corner = 0; corner < normals.count; corner++) {
    const shade = 0.9 + 0.1 * Math.sin(Math.floor(corner / 3) * 12.9898);
    const colour = normals.getY(corner) > 0.7 ? [0.25, 0.42, 0.18] : [0.5, 0.46, 0.4];
    colours.set(
      colour.map((part) => part * shade),
      3 * corner,
    );
  }
  geometry.setAttribute("color", new THREE.BufferAttribute(colours, 3));
  return new THREE.Mesh(geometry, new THREE.MeshLambertMaterial({ vertexColors: true, side: THREE.DoubleSide }));
}

/** Its doors and platforms are children with the names `door NAME` and `platform NAME`. */
export function mapModel(client: Game, map: WorldMap): THREE.Object3D {
  const named = (name: string, mesh: THREE.Mesh): THREE.Mesh => Object.assign(mesh, { name });
  const deck = (platform: string) =>
    new THREE.Mesh(fromTriangles(client.triangles({ map: map.name, platform })), paint("#b98a4e"));
  const parts = [
    levelModel(client.triangles({ map: map.name })),
    ...map.water.map((it) => box(it, paint("#2f7fc1", 0.6))),
    ...map.ladders.map((it) => box(it, paint("#d9b45b", 0.5))),
    ...map.doors.map((it) => named(`door ${it.name}`, box(it, paint("#7a4a26")))),
    ...map.platforms.map(({ name }) => named(`platform ${name}`, deck(name))),
  ];
  return parts.reduce((group, part) => group.add(part), new THREE.Group());
}

export function shapeOf(client: Game, name: string): THREE.BufferGeometry {
  const kind = client.kinds.find((kind) => kind.name === name);
  if (kind?.isSolid) return fromTriangles(client.triangles({ kind: name }));
  switch (kind?.shape.type) {
    case "ball":
      return new THREE.IcosahedronGeometry(kind.shape.radiusM, 1);
    case "box":
      return new THREE.BoxGeometry(2 * kind.shape.halfSize.x, 2 * kind.shape.halfSize.y, 2 * kind.shape.halfSize.z);
    case "character": {
      const { radius_m, height_m } = client.world!.movement;
      const { radiusM, heightM } = kind.shape.size ?? { radiusM: radius_m, heightM: height_m };
      return new THREE.CapsuleGeometry(radiusM, heightM - 2 * radiusM, 2, 8).translate(0, heightM / 2, 0);
    }
    default:
      return markerShape();
  }
}

/** For an entity that has no shape to draw. */
export function markerShape(): THREE.BufferGeometry {
  return new THREE.OctahedronGeometry(0.3).translate(0, 0.5, 0);
}

/** The sample game's badge says whether a player is hostile. */
export function colourOf(kind: string, isHostile: boolean): string {
  return isHostile ? "#e5484d" : (COLOURS[kind] ?? `hsl(${(kind.length * 67) % 360}, 60%, 60%)`);
}

export function entityModel(client: Game, kind: string): Model {
  return new THREE.Mesh(shapeOf(client, kind), paint(colourOf(kind, false)));
}

/** Frees what the graphics card holds of it. */
export function discard(model: THREE.Object3D): void {
  model.removeFromParent();
  model.traverse((part) => {
    if (part instanceof THREE.Mesh || part instanceof THREE.Line) part.geometry.dispose();
  });
}
