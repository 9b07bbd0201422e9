import { defineConfig } from "vite";

// The server embeds three files of fixed names, under a path that holds its token.
export default defineConfig({
  base: "./",
  build: {
    modulePreload: false,
    rollupOptions: { output: { entryFileNames: "app.js", assetFileNames: "app[extname]" } },
  },
});
