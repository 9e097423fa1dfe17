// Regulars' storefront widget. Each script tag shows one list; its data- attributes say which.
// The page speaks to all tags at once through `regularsQueue`.
(() => {
  "use strict";

  const tag = document.currentScript;
  const settings = tag.dataset;

  // Sizes are in em and colours come from currentColor, so the list takes on the shop's own look.
  const STYLE = `
    :host { display: block; margin-block: 2em; }
    h2 { margin: 0 0 .8em; font: inherit; font-size: 1.3em; font-weight: 600; line-height: 1.25; }
    ul {
      --gap: var(--regulars-gap, 1.25em);
      display: grid; gap: calc(var(--gap) * 1.25) var(--gap); margin: 0; padding: 0; list-style: none;
      grid-template-columns: repeat(
        var(--regulars-columns, auto-fit),
        minmax(min(var(--regulars-min-width, 9em), 50% - var(--gap) / 2), 1fr)
      );
      max-width: calc(var(--count) * (var(--regulars-max-width, 20em) + var(--gap)));
    }
    li { display: grid; min-width: 0; }
    .card {
      display: flex; flex-direction: column; gap: .25em; min-width: 0; line-height: 1.35;
      color: inherit; text-decoration: none; border-radius: var(--regulars-radius, .5em);
    }
    .picture, .plain { background: var(--regulars-tint, color-mix(in srgb, currentColor 6%, transparent)); }
    .plain { padding: 1em; }
    .picture {
      position: relative; aspect-ratio: var(--regulars-ratio, 1); margin-bottom: .45em;
      overflow: hidden; border-radius: inherit;
    }
    .picture:empty::after {
      content: attr(data-initial) / ""; position: absolute; inset: 0; display: grid; place-items: center;
      font-size: 3em; opacity: .25;
    }
    img { position: absolute; width: 100%; height: 100%; object-fit: var(--regulars-fit, cover); }
    .name {
      display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 3;
      overflow: hidden; overflow-wrap: anywhere;
    }
    .price { font-weight: 600; }
    .plain .price { margin-top: auto; }
    a:hover .name { text-decoration: underline; text-underline-offset: .15em; }
    a:focus-visible { outline: 2px solid currentColor; outline-offset: 3px; }
    @media (prefers-reduced-motion: no-preference) {
      img { transition: scale .3s; }
      a:hover img { scale: 1.03; }
    }`;

  const warn = (message) => console.warn(`Regulars: ${message}`);
  const isOn = (value) => value !== undefined && value !== "false";

  // Relative to the script, so that a proxy may serve Regulars under a path.
  function endpoint(path) {
    const url = new URL(`v1/${path}`, tag.src);
    url.searchParams.set("key", settings.key ?? "");
    return url;
  }

  const STORED = "regulars";
  const MINUTE = 60_000;
  const KEPT_FOR = 30 * 24 * 60 * MINUTE;
  const VISIT_LASTS = 6 * 60 * MINUTE;
  const MOST_VIEWED = 20;
  const LONGEST_ID = 200;
  const LONGEST_QUERY = 7000; // the server and most proxies refuse 8 kB, and the signature is still to come
  const CONSENT_WAIT = 1500;

  // Not randomUUID, which a page without HTTPS lacks.
  const randomId = () =>
    Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  const asId = (id) => Array.from(String(id ?? "").trim()).slice(0, LONGEST_ID).join("");

  function asIds(given) {
    const text = typeof given === "string" ? given.trim() : "";
    const ids = Array.isArray(given) ? given : text.startsWith("[") ? JSON.parse(text) : text.split(",");
    return ids.map(asId).filter(Boolean);
  }

  // Both outlive the page. A beacon is second best, since it sends the browser's cookies along.
  async function post(path, content) {
    const body = JSON.stringify(content);
    if (!("keepalive" in Request.prototype)) return void navigator.sendBeacon(endpoint(path), body);
    return fetch(endpoint(path), { method: "POST", body, keepalive: true, credentials: "omit" }).catch(() => {});
  }

  async function report(event, shopper) {
    const signed = shopper && shopper.expires * 1000 > Date.now() ? shopper : null;
    const response = await post("events", {
      events: [{ id: randomId(), ...event, customer_id: signed?.customer }],
      ...(signed && { expires: Number(signed.expires), signature: signed.signature }),
    });
    if (signed && response?.status === 403) report(event, null);
  }

  // What is known of the visitor and the page. Only here is the browser's storage used, and only with consent.
  class Visit {
    consent = false; // true, false or "pending"
    cart = null;
    country = null;
    #visitor = null; // { id, seenAt, viewed: [[product, time]], cart }
    #unreported = new Map(); // what happened on this page, in case consent follows
    #hasRefused = false;
    #inView = null;
    #listeners = [];

    constructor(shopper) {
      this.shopper = shopper;
    }

    get id() {
      return this.#visitor?.id;
    }

    viewed(within) {
      return (this.#visitor?.viewed ?? []).filter(([, at]) => Date.now() - at < within).map(([id]) => id);
    }

    onChange(listener) {
      this.#listeners.push(listener);
    }

    start() {
      const queue = (window.regularsQueue ??= []);
      const waiting = queue.splice(0);
      queue.push = (...commands) => commands.forEach((command) => this.do(command));
      queue.push(...waiting);
      // Another tab may withdraw consent, and a page that comes back from the history has missed some views.
      const catchUp = () => {
        if (this.#visitor) this.do(["consent", Boolean(this.#read())]);
      };
      addEventListener("storage", ({ key, newValue }) => (key ?? STORED) === STORED && !newValue && catchUp());
      addEventListener("pageshow", ({ persisted }) => persisted && catchUp());
      return this;
    }

    do(command) {
      try {
        const [name, value] = command;
        if (name === "consent") this.#setConsent(value);
        else if (name === "view") this.#view(asId(value));
        else if (name === "cart") this.#setCart(asIds(value));
        else if (name === "country") this.country = value;
        else if (name === "purchase") this.#withConsent(name, () => post("purchases", { ...value, session_id: this.id }));
        else if (name === "session") this.onChange(() => value(this.id ?? null));
        else throw new Error(`"${name}" is no command.`);
        for (const listener of this.#listeners) listener();
      } catch (error) {
        warn(error.message);
      }
    }

    #setConsent(given) {
      if (given === "pending") return void (this.consent ||= given);
      this.consent = given === true;
      this.#hasRefused = !this.consent;
      if (this.consent) {
        this.#update(() => {});
        for (const work of this.#unreported.values()) work();
        this.#unreported.clear();
      } else {
        this.#visitor = null;
        this.#storage((storage) => storage.removeItem(STORED));
      }
    }

    #view(product) {
      if (!product || product === this.#inView) return;
      this.#inView = product;
      // Of what was viewed after a no, a later yes reports only the product that is open then.
      this.#withConsent(this.#hasRefused ? "view" : Symbol(), () =>
        this.#update((visitor) => {
          const [last, at] = visitor.viewed.at(-1) ?? [];
          if (last === product && Date.now() - at < 30 * MINUTE) return; // a reload
          visitor.viewed = [...visitor.viewed, [product, Date.now()]].slice(-MOST_VIEWED);
          report({ event: "view", product_id: product, session_id: visitor.id }, this.shopper);
        }),
      );
    }

    #setCart(products) {
      this.cart = products;
      this.#withConsent("cart", () =>
        this.#update((visitor) => {
          for (const product of new Set(this.cart)) {
            if (visitor.cart.includes(product)) continue;
            report({ event: "cart", product_id: product, session_id: visitor.id }, this.shopper);
          }
          visitor.cart = this.cart;
        }),
      );
    }

    #withConsent(kind, work) {
      if (this.consent === true) work();
      else this.#unreported.set(kind, work);
    }

    // Reads first, since another tab may have written.
    #update(change) {
      this.#visitor = this.#read() ?? this.#visitor ?? { id: randomId(), viewed: [], cart: [] };
      this.#visitor.viewed = this.#visitor.viewed.filter(([, at]) => Date.now() - at < KEPT_FOR);
      this.#visitor.seenAt = Date.now();
      change(this.#visitor);
      this.#storage((storage) => storage.setItem(STORED, JSON.stringify(this.#visitor)));
    }

    #read() {
      return this.#storage((storage) => {
        const found = JSON.parse(storage.getItem(STORED));
        const isWhole = found.id && found.viewed.every(Array.isArray) && Array.isArray(found.cart);
        return isWhole && Date.now() - found.seenAt < KEPT_FOR ? found : null;
      });
    }

    // A browser may refuse its storage. The visit then lasts for one page.
    #storage(use) {
      try {
        return use(localStorage);
      } catch {
        return null;
      }
    }
  }

  const { customer, expires, signature } = settings;
  const shopper = customer ? { customer, expires, signature } : null;
  const isPreview = settings.preview !== undefined;
  const isRecent = settings.list === "recent";
  const placement =
    settings.placement || (settings.product ? "product" : settings.basket === undefined ? "home" : "cart");
  const visit = (window[Symbol.for("regulars.visit")] ??= new Visit(shopper).start());

  // As many of the last ids as fit. One that holds a title in another script takes hundreds of bytes.
  function appendLatest(url, name, ids) {
    let room = LONGEST_QUERY - url.search.length;
    const fits = (id) => (room -= `&${new URLSearchParams({ [name]: id })}`.length) >= 0;
    for (const id of [...ids].reverse().filter(fits).reverse()) url.searchParams.append(name, id);
  }

  function listAddress() {
    const url = endpoint("recommendations");
    const { goal, category } = settings;
    const product = asId(settings.product);
    const similar = product && isOn(settings.similar);
    const query = { product, similar, goal, category, placement, n: settings.n || 4 };
    query.country = visit.country || settings.country;
    query.recent = isRecent;
    query.with_viewed = isOn(settings.withViewed);
    if (!isRecent) query.session_id = visit.id;
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);

    const followsCart = placement === "cart" && !product && visit.cart;
    appendLatest(url, "basket", followsCart || asIds(settings.basket));
    // A trail would only take products out of these two.
    if (similar || goal === "again") return url;
    const viewed = isPreview ? asIds(settings.viewed) : visit.viewed(isRecent ? KEPT_FOR : VISIT_LASTS);
    appendLatest(url, "viewed", viewed);
    return url;
  }

  async function ask(address, shopper) {
    const url = new URL(address);
    for (const [name, value] of Object.entries(shopper ?? {})) if (value) url.searchParams.set(name, value);
    const response = await fetch(url, { credentials: "omit" }).catch(() => {
      // A browser does not tell a script which of the two it was.
      throw new Error(`${url.origin} did not answer, or ${location.origin} is not among the origins on its Storefront page.`);
    });
    const answer = await response.json().catch(() => ({}));
    if (response.ok && Array.isArray(answer.items)) return answer;
    const message = typeof answer.detail === "string" ? answer.detail : `The answer was ${response.status}.`;
    throw Object.assign(new Error(message), { status: response.status, heldOut: answer.held_out });
  }

  // A cached page can outlive its signature, and the anonymous list is better than none, except in a hold-out.
  async function load(url, shopper) {
    if (isRecent) return { answer: url.searchParams.has("viewed") ? await ask(url) : { items: [] }, shopper };
    try {
      return { answer: await ask(url, shopper), shopper };
    } catch (error) {
      if (!shopper || error.status !== 403 || error.heldOut) throw error;
      const answer = await ask(url);
      warn(`${error.message} The anonymous list is shown instead.`);
      return { answer, shopper: null };
    }
  }

  // A list is seen once on a page, and a product clicked once, however often the list changes.
  const reported = new Set();
  const reporter = (shopper) => (event, item) => {
    const what = `${event} ${item?.product_id}`;
    if (isPreview || reported.has(what)) return;
    reported.add(what);
    const where = isRecent ? "recent" : placement;
    report({ event, product_id: item?.product_id, placement: where, session_id: visit.id }, shopper);
  };

  function webAddress(text) {
    try {
      // The made-up shop has no site, so the server shows its pages and pictures.
      const url = new URL(text, text.startsWith("/regulars-demo/") ? tag.src : settings.preview || location.href);
      return text && ["http:", "https:"].includes(url.protocol) ? url.href : null;
    } catch {
      return null;
    }
  }

  const nameOf = (item) => item.parent_name || item.product_id;

  function pageOf(item) {
    const values = { "{id}": item.product_id, "{name}": nameOf(item) };
    const filled = settings.link?.replace(/\{(id|name)\}/g, (field) => encodeURIComponent(values[field]));
    return webAddress(item.url) ?? webAddress(filled);
  }

  function priceFormat(currency) {
    const options = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    try {
      return new Intl.NumberFormat(document.documentElement.lang || undefined, options);
    } catch {
      return new Intl.NumberFormat(undefined, options); // the page's `lang` is malformed
    }
  }

  // Strings become text nodes, so nothing from the catalogue is ever parsed as markup.
  function element(name, part, ...children) {
    const made = document.createElement(name);
    made.className = made.part = part;
    made.append(...children);
    return made;
  }

  function picture(item) {
    const frame = element("span", "picture");
    frame.dataset.initial = [...nameOf(item)][0].toUpperCase();
    const src = webAddress(item.image_url);
    if (src) {
      // The name follows, so the picture has nothing to add for a screen reader.
      const image = Object.assign(element("img", "image"), { alt: "", loading: "lazy", src });
      image.addEventListener("error", () => image.remove());
      frame.append(image);
    }
    return frame;
  }

  function card(item, { pictures, prices, report }) {
    const href = pageOf(item);
    const made = element(href ? "a" : "div", "card", element("span", "name", nameOf(item)));
    if (pictures) made.prepend(picture(item));
    else made.classList.add("plain");
    if (prices && item.price != null) made.append(element("span", "price", prices.format(item.price)));
    if (href) {
      made.href = href;
      const clicked = (event) => {
        if (event.button > 1) return; // a context menu
        report("impression");
        report("click", item);
      };
      made.addEventListener("click", clicked);
      made.addEventListener("auxclick", clicked);
    }
    return element("li", "item", made);
  }

  function addStyle(root) {
    if (root.adoptedStyleSheets) {
      // Unlike a <style>, this passes a Content-Security-Policy.
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLE);
      root.adoptedStyleSheets = [sheet];
    } else {
      root.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
    }
  }

  // Cards are watched, not the list, which may be too tall for half of it ever to show.
  function whenSeen(cards, then) {
    const watcher = new IntersectionObserver(
      (entries) => {
        if (!entries.some((entry) => entry.intersectionRatio >= 0.5)) return;
        watcher.disconnect();
        then();
      },
      { threshold: 0.5 },
    );
    for (const one of cards) watcher.observe(one);
  }

  function render({ items, currency }, report) {
    const pictures = items.some((item) => webAddress(item.image_url));
    const prices = isOn(settings.prices) && priceFormat(currency);
    const cards = items.map((item) => card(item, { pictures, prices, report }));
    const list = element("ul", "list", ...cards);
    list.setAttribute("role", "list"); // Safari forgets it where there are no bullets
    list.style.setProperty("--count", items.length);

    const title = settings.title ?? (isRecent ? "Recently viewed" : "You may also like");
    const section = element("section", "section", ...(title ? [element("h2", "title", title)] : []), list);
    if (title) section.setAttribute("aria-label", title);

    // Not a <div>: themes hide `div:empty`, and a shadow host counts as empty.
    const host = document.createElement("regulars-list");
    const root = host.attachShadow({ mode: "open" });
    addStyle(root);
    root.append(section);
    whenSeen(cards, () => report("impression"));
    return host;
  }

  // Returns a function that puts an element where the list belongs.
  async function findPlace() {
    if (!settings.target) {
      if (document.head.contains(tag)) throw new Error("A tag in the page's head needs data-target.");
      return (host) => tag.after(host);
    }
    if (document.readyState === "loading") {
      await new Promise((parsed) => document.addEventListener("DOMContentLoaded", parsed));
    }
    const target = document.querySelector(settings.target);
    if (!target) throw new Error(`Nothing on the page matches data-target="${settings.target}".`);
    return (host) => target.append(host);
  }

  // So that a visitor in a hold-out is not shown a list in the meantime.
  const consentKnown = () =>
    new Promise((known) => {
      const check = () => visit.consent === "pending" || known();
      visit.onChange(check);
      setTimeout(known, CONSENT_WAIT);
      check();
    });

  // Asks again whenever the visitor, the trail, the cart or the country changes what there is to ask.
  async function showList() {
    const placed = findPlace();
    let asked, host;
    async function refresh() {
      const url = listAddress();
      if (url.href === asked) return;
      asked = url.href;
      const [place, loaded] = await Promise.all([placed, load(url, shopper)]);
      if (url.href !== asked) return;
      host?.remove();
      if (loaded.answer.items.length) place((host = render(loaded.answer, reporter(loaded.shopper))));
    }
    const refreshSoon = () => Promise.resolve().then(refresh).catch((error) => warn(error.message));
    await consentKnown();
    visit.onChange(refreshSoon);
    refreshSoon();
  }

  visit.shopper ??= shopper;
  if (settings.consent !== undefined) visit.do(["consent", settings.consent === "true"]);
  if (placement === "product") visit.do(["view", settings.product]);
  if (settings.placement === "cart" && settings.basket !== undefined && !visit.cart) visit.do(["cart", settings.basket]);
  if (settings.list !== "none") showList();
})();
