// The images of a case, side by side, each with zoom and pan.

const MOST_ZOOM = 32;
const ZOOM_STEP = 1.5;
const imageAddress = (row) => `/image/${row}${location.search}`;

/** One image. Its `status` is "loading", "shown" or "broken". */
class Pane {
  constructor({row, asked}, caption, onStatus) {
    this.asked = asked;
    this.pointers = new Map();
    this.image = element("img", {alt: "", draggable: false});
    const retry = element("button", {}, "Try again");
    this.notice = element("div", {className: "broken"},
      element("p", {}, "This image could not be loaded."), retry);
    this.node = element("figure", {className: asked && caption ? "asked" : ""}, this.image, this.notice);
    if (caption) this.node.append(element("figcaption", {}, caption));

    const report = (status) => {
      this.status = status;
      this.notice.hidden = status !== "broken";
      this.image.hidden = status !== "shown";
      onStatus();
    };
    this.image.onload = () => report("shown");
    this.image.onerror = () => report("broken");
    retry.onclick = () => {
      report("loading");
      this.image.src = imageAddress(row);
    };
    retry.onclick();

    this.node.onwheel = (event) => {
      event.preventDefault();
      if (event.deltaY) this.zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, event);
    };
    this.image.onpointerdown = (event) => {
      this.image.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, event);
    };
    this.image.onpointermove = (event) => this.drag(event);
    this.image.onlostpointercapture = (event) => this.pointers.delete(event.pointerId);
    this.place(1, 0, 0);
  }

  /** Magnify by `scale` and shift by (x, y) pixels, but never so far that the image leaves. */
  place(scale, x, y) {
    const within = (shift, size) => Math.max(-size, Math.min(size, shift));
    this.scale = scale;
    this.x = within(x, this.node.clientWidth * (scale - 1) / 2);
    this.y = within(y, this.node.clientHeight * (scale - 1) / 2);
    this.image.style.transform = `translate(${this.x}px, ${this.y}px) scale(${scale})`;
  }

  /** Zoom so that what lies under the `pointer`, or else in the middle, stays there. */
  zoom(factor, pointer) {
    const box = this.node.getBoundingClientRect();
    const x = pointer ? pointer.clientX - box.left - box.width / 2 : 0;
    const y = pointer ? pointer.clientY - box.top - box.height / 2 : 0;
    const scale = Math.max(1, Math.min(MOST_ZOOM, this.scale * factor));
    const growth = scale / this.scale;
    this.place(scale, x + (this.x - x) * growth, y + (this.y - y) * growth);
  }

  /** One pointer pans, and two fingers zoom. */
  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const apart = (from) => Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY) || 1;
      this.zoom(apart(event) / apart(before), other);
    } else {
      this.place(this.scale, this.x + event.clientX - before.clientX, this.y + event.clientY - before.clientY);
    }
  }
}

const viewer = {
  panes: [],
  shown: "",

  /** Show some images. If they are there already, as for a case's next finding, the view stays. */
  show(images, onStatus) {
    if (JSON.stringify(images) === this.shown) return;
    this.shown = JSON.stringify(images);
    const hasOthers = images.some((image) => !image.asked);
    const caption = (image) => hasOthers && (image.asked ? "Label this image" : "Same patient");
    this.panes = images.map((image) => new Pane(image, caption(image), onStatus));
    byId("images").replaceChildren(...this.panes.map((pane) => pane.node));
    byId("images").style.setProperty("--columns", Math.min(Math.ceil(Math.sqrt(images.length)), 4));
    byId("viewer").hidden = !images.length;
    document.body.classList.toggle("with-images", images.length > 0);
    this.reset();
  },

  /** Whether any image that the question is about has this status. */
  has(status) {
    return this.panes.some((pane) => pane.asked && pane.status === status);
  },

  zoom(factor) {
    this.panes.forEach((pane) => pane.zoom(factor));
  },

  adjust() {
    const filters = ["brightness", "contrast"].map((name) => `${name}(${2 ** byId(name).value})`);
    byId("images").style.setProperty("--filter", filters.join(" "));
  },

  reset() {
    this.panes.forEach((pane) => pane.place(1, 0, 0));
    byId("brightness").value = byId("contrast").value = 0;
    this.adjust();
  },
};

byId("zoom-in").onclick = () => viewer.zoom(ZOOM_STEP);
byId("zoom-out").onclick = () => viewer.zoom(1 / ZOOM_STEP);
byId("reset").onclick = () => viewer.reset();
byId("brightness").oninput = byId("contrast").oninput = () => viewer.adjust();
