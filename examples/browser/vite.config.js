export default {
  base: "./",
  build: { chunkSizeWarningLimit: 1000, rolldownOptions: { input: ["index.html", "replay.html"] } },
};
