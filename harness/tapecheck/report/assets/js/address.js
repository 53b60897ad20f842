// Permanent links: `#/page/name?key=value`. All that a reader chooses is kept in them.

function address(page, name = "", query = {}) {
  const path = encodeURIComponent(name).replaceAll("%2F", "/");
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => isShown(value)));
  return `#/${page}${path && `/${path}`}${search.size ? `?${search}` : ""}`;
}

function here() {
  const [, page, path, search] = location.hash.match(/^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/s);
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { page, name: decodeURIComponent(path), query };
  } catch {
    return { page, name: path, query }; // A link cut short in the middle of an escape.
  }
}

/** Note a choice in the address, without a step in the history. */
function remember(choices) {
  const { page, name, query } = here();
  history.replaceState(history.state, "", address(page, name, { ...query, ...choices }));
}

const link = (page, name, text = name, query = {}) =>
  h("a", { href: address(page, name, query) }, text);
