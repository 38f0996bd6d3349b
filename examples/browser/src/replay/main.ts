import { byId } from "../game";
import { Film } from "./film";
import { Panel } from "./panel";
import { Playhead } from "./playhead";
import { fetchOutline } from "./server";
import { View } from "./view";

const nextPaintMs = (): Promise<number> => new Promise(requestAnimationFrame);

async function play(): Promise<never> {
  const outline = await fetchOutline();
  if (outline.frames === 0) throw new Error("it has no frames");
  const film = new Film(outline);
  const playhead = new Playhead(outline);
  const view = new View(byId("view"), outline);
  const panel = new Panel(outline, playhead);

  let beforeMs = await nextPaintMs();
  let moment;
  for (;;) {
    const nowMs = await nextPaintMs();
    // The playhead waits for a frame that is still being fetched.
    if (moment && !panel.isDragging) playhead.advance((nowMs - beforeMs) / 1000);
    beforeMs = nowMs;
    moment = film.momentAt(playhead.place);
    if (moment) view.draw(moment, panel.followedId);
    panel.draw(moment);
  }
}

byId("retry").onsubmit = (event) => {
  event.preventDefault();
  location.reload();
};

play().catch((error: Error) => {
  byId("message").textContent = `Cannot play the recording: ${error.message.replace(/\.$/, "")}.`;
  byId("notice").hidden = false;
  byId("retry").hidden = false;
});
