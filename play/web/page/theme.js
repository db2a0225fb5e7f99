// Light or dark. It is not a module, so it runs before the page is first painted.

{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = localStorage.getItem("theme") ?? system;
}
