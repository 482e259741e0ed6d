// A page that is opened from a folder may not start a worker, in which the theme runs its search.
// This runs the worker's script in a hidden frame instead. The theme looks for this file's name,
// and would otherwise load a script of that name from the network.
"use strict";
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(address) {
      super();
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      this.inner = document.body.appendChild(frame).contentWindow;
      this.inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      this.loaded = new Promise((onload) => {
        const script = this.inner.document.createElement("script");
        this.inner.document.head.append(Object.assign(script, { src: address, onload }));
      });
    }

    async postMessage(data) {
      await this.loaded;
      this.inner.dispatchEvent(new MessageEvent("message", { data }));
    }
  };
}
