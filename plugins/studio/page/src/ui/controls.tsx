// The small parts that every screen is made of.

import { CircleAlert, LoaderCircle, type LucideIcon, Search, X } from "lucide-react";
import { type ComponentProps, type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";

export const classes = (...names: (string | false | null | undefined)[]): string =>
  names.filter(Boolean).join(" ");

type ButtonProps = ComponentProps<"button"> & { icon?: LucideIcon };

export function Button({ icon: Icon, className, children, ...rest }: ButtonProps) {
  return (
    <button type="button" className={classes("button", className)} {...rest}>
      {Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, className, ...rest }: ButtonProps & { icon: LucideIcon; label: string }) {
  return <Button className={classes("icon", className)} aria-label={label} title={label} {...rest} />;
}

interface TabsProps<Key> {
  label: string;
  tabs: [Key, ReactNode][];
  value: Key | undefined;
  onChange: (key: Key) => void;
}

export function Tabs<Key extends string>({ label, tabs, value, onChange }: TabsProps<Key>) {
  const focusable = tabs.some(([key]) => key === value) ? value : tabs[0]?.[0];
  return (
    <div
      role="tablist"
      aria-label={label}
      className="tabs"
      onKeyDown={moveFocus("[role=tab]", "ArrowLeft", "ArrowRight")}
    >
      {tabs.map(([key, title]) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={key === value}
          tabIndex={key === focusable ? 0 : -1}
          onClick={() => onChange(key)}
        >
          {title}
        </button>
      ))}
    </div>
  );
}

/** Has two arrow keys move among the elements that `selector` finds. */
export const moveFocus =
  (selector: string, back: string, forth: string) => (event: KeyboardEvent<HTMLElement>) => {
    if (event.key !== back && event.key !== forth) return;
    const items = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
    const position = items.indexOf(document.activeElement as HTMLElement);
    items[position + (event.key === back ? -1 : 1)]?.focus();
    event.preventDefault();
  };

interface SelectProps extends Omit<ComponentProps<"select">, "onChange"> {
  label: string;
  value: string;
  /** Each is a value, or a value and what is shown for it. A `value` that is not among them is offered too. */
  options: (string | [string, string])[];
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange, ...rest }: SelectProps) {
  const titles = new Map(options.map((option) => (typeof option === "string" ? [option, option] : option)));
  if (!titles.has(value)) titles.set(value, value);
  return (
    <select aria-label={label} value={value} onChange={(event) => onChange(event.target.value)} {...rest}>
      {[...titles].map(([option, title]) => (
        <option key={option} value={option}>
          {title}
        </option>
      ))}
    </select>
  );
}

interface NameProps extends Omit<ComponentProps<"input">, "onChange"> {
  label: string;
  value: string;
  onCommit: (value: string) => void;
}

/** A text that counts only once it is whole, such as a key. Enter or leaving it commits it, and Escape gives it up. */
export function NameInput({ label, value, onCommit, className, ...rest }: NameProps) {
  const [draft, setDraft] = useState<string>();
  const commit = () => {
    if (draft?.trim() && draft.trim() !== value) onCommit(draft.trim());
    setDraft(undefined);
  };
  return (
    <input
      aria-label={label}
      className={classes("name-input", className)}
      value={draft ?? value}
      data-draft={draft !== undefined || undefined}
      spellCheck={false}
      onChange={(event) => setDraft(event.target.value)}
      onBlur={commit}
      onKeyDown={({ key }) => (key === "Enter" ? commit() : key === "Escape" && setDraft(undefined))}
      {...rest}
    />
  );
}

export function SearchBox({
  label,
  onChange,
  ...rest
}: Omit<ComponentProps<"input">, "onChange"> & { label: string; onChange: (text: string) => void }) {
  return (
    <label className="search-box">
      <Search aria-hidden />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        data-draft
        spellCheck={false}
        onChange={(event) => onChange(event.target.value)}
        {...rest}
      />
    </label>
  );
}

/** Whether `text` holds each word of `search`, in any letter case. */
export const matches = (text: string, search: string): boolean =>
  search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.toLowerCase().includes(word));

/** A text of the manual, with its `code` and without its links. It is never taken for HTML. */
export function Prose({ text }: { text: string }) {
  const pieces = text.replace(/\[([^\]]+)\]\([^)]+\)/g, "$1").split(/`([^`]+)`/);
  return pieces.map((piece, position) => (position % 2 ? <code key={position}>{piece}</code> : piece));
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ReactNode;
}) {
  return (
    <div className="empty">
      <Icon aria-hidden />
      <h3>{title}</h3>
      {children}
    </div>
  );
}

export function Failed({ title, text }: { title: string; text: string }) {
  // The lines that quote a job have marks under the mistake, which must stay in line.
  const [words = "", excerpt] = text.split(/\n(?= *--> )(.*)/s);
  return (
    <div className="empty failed" role="alert">
      <CircleAlert aria-hidden />
      <h3>{title}</h3>
      <p>
        <Prose text={words} />
      </p>
      {excerpt && <pre>{excerpt}</pre>}
    </div>
  );
}

export function Waiting({ text }: { text: string }) {
  return (
    <div className="empty waiting" role="status">
      <LoaderCircle aria-hidden />
      <p>{text}</p>
    </div>
  );
}

export function Modal({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose: () => void;
  children: ReactNode;
}) {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector("input")?.select();
    dialog.current?.querySelector("input")?.focus();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <header>
        <h2>{title}</h2>
        <IconButton icon={X} label="Close" onClick={onClose} />
      </header>
      {children}
    </dialog>
  );
}
