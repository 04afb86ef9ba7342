// Keeps a scrolling box at its end, until the user scrolls away.

export class Follower {
  #box;
  #onChange;
  #isFollowing = true;
  #last = {}; // how the box stood when we last looked

  /** `onChange` is told whether there is more below that the box does not follow. */
  constructor(box, onChange) {
    [this.#box, this.#onChange] = [box, onChange];
    box.addEventListener("scroll", () => this.#noteScroll());
    new ResizeObserver(() => this.#keepUp()).observe(box);
  }

  get isFollowing() {
    return this.#isFollowing;
  }

  /** Makes a change to the box's content. The user's last scroll may not have been announced yet. */
  around(change) {
    this.#noteScroll();
    change();
    this.#keepUp();
  }

  #keepUp() {
    if (this.#isFollowing) this.#box.scrollTop = this.#box.scrollHeight;
    this.#look();
  }

  resume() {
    this.#isFollowing = true;
    this.#keepUp();
  }

  stopAt(top) {
    this.#box.scrollTop = top;
    this.#isFollowing = false;
    this.#look();
  }

  #noteScroll() {
    const { scrollTop, clientWidth, clientHeight } = this.#box;
    // Turning a phone wraps the lines anew, which scrolls too.
    const isByUser = clientWidth === this.#last.clientWidth && clientHeight === this.#last.clientHeight;
    if (!isByUser) return this.#keepUp();
    if (scrollTop !== this.#last.scrollTop) this.#isFollowing = this.#isAtEnd();
    this.#look();
  }

  #isAtEnd() {
    return this.#box.scrollHeight - this.#box.scrollTop - this.#box.clientHeight < 24;
  }

  #look() {
    const { scrollTop, clientWidth, clientHeight } = this.#box;
    this.#last = { scrollTop, clientWidth, clientHeight };
    this.#onChange(!this.#isFollowing && !this.#isAtEnd());
  }
}
